"""The console in the browser: what FiRL sees and does, and the operator's commands."""
