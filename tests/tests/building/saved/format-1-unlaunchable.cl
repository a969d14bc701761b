// A build of this succeeded once, although only the first kernel could be launched.
kernel void store(global int *out) { *out = 42; }
kernel void time(global long *out) { *out = __builtin_readcyclecounter(); }
