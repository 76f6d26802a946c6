# Under use_sim_time: a node is ready, and has done its work up to this time.
string node
builtin_interfaces/Time stamp
