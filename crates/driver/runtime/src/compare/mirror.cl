// Linked into the reference program, these hand out the ids from the other end, so that work-items run in the opposite
// order. Every id is still given once, and the groups keep their members and sizes.
//
// A program calls these functions with a `uint`. The library also defines them for a `ulong`, and those stay as they are.

#define OVERLOAD __attribute__((overloadable))

OVERLOAD size_t get_group_id(ulong);
OVERLOAD size_t get_local_id(ulong);

OVERLOAD size_t get_group_id(uint axis) {
    size_t id = get_group_id((ulong)axis);
    bool has_short_group = get_global_size(axis) % get_enqueued_local_size(axis) != 0;
    return has_short_group ? id : get_num_groups(axis) - 1 - id;
}

OVERLOAD size_t get_local_id(uint axis) {
    size_t id = get_local_id((ulong)axis);
#ifdef GROUPS_ONLY
    return id;
#else
    return get_local_size(axis) - 1 - id;
#endif
}

static size_t unshifted_id(uint axis) {
    return get_group_id(axis) * get_enqueued_local_size(axis) + get_local_id(axis);
}

OVERLOAD size_t get_global_id(uint axis) {
    return get_global_offset(axis) + unshifted_id(axis);
}

OVERLOAD size_t get_local_linear_id(void) {
    return (get_local_id(2u) * get_local_size(1) + get_local_id(1u)) * get_local_size(0) + get_local_id(0u);
}

OVERLOAD size_t get_global_linear_id(void) {
    return (unshifted_id(2) * get_global_size(1) + unshifted_id(1)) * get_global_size(0) + unshifted_id(0);
}
