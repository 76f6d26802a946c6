# Places and zones for office.yaml. Copy it over the site.yaml of that world's site.
places:
  start: {pose: [0, 0, 0], z: 0}
  cabinet: {pose: [4, -0.8, 0], z: 0}
  gallery: {pose: [8, -1, -1.57], z: 2.04}
zones:
  - {name: wet floor, type: keep_out, polygon: [[5.3, -2.5], [6.8, -2.5], [6.8, -1], [5.3, -1]], z: 0}
