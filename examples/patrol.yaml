# A round of the places in office_site.yaml.
name: office round
steps:
  - go: cabinet
  - wait: 2
  - go: gallery
  - go: start
