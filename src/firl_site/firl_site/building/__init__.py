"""From a scan, a mesh, a walk or a plan to a survey."""
