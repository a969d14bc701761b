// What a kernel that was translated to C asks of runtime.c.

typedef __int128 integer;

// The type of a lane: its bytes, with these flags.
enum { SIGNED = 16, FLOATING = 32 };

enum operation { ADD, MIN, MAX, ROTATE, MUL_HI, ADD_SAT, SUB_SAT, HADD, POPCOUNT, CLZ, FLOOR };

// Those of a sub-group that take a divergent branch are ACTIVE_LANES.
enum scope { WORK_GROUP, SUB_GROUP, ACTIVE_LANES };

enum collective { BARRIER, REDUCE, SCAN_INCLUSIVE, SCAN_EXCLUSIVE, SHUFFLE, BALLOT };

struct launch {
    unsigned long size[3], group[3], offset[3], sub_group;
};

// The running work-item's ids and sizes.
extern struct place {
    unsigned long global_id[3], local_id[3], group_id[3], local_size[3], num_groups[3];
    unsigned sub_group_id, sub_group_local_id, sub_group_size, num_sub_groups;
} *here;

extern struct launch launch;
extern char *inputs, *outputs;

// The programs of one batch, each of which runs one work-item.
extern void (*programs[])(void);

// Lets the group's other work-items run.
void give_way(void);

// Waits for the others in the scope, who must come to the same site.
integer meet(enum scope, int site, enum collective, enum operation, int kind, integer value, unsigned lane);

// Leaves the result in `a`.
void each_lane(enum operation, int kind, void *a, const void *b, int size);

int count_negative_lanes(const void *vector, int lane_size, int size);

// Copies the lanes of `b` to `a` where those of `mask` are negative.
void select_lanes(void *a, const void *b, const void *mask, int lane_size, int size);
