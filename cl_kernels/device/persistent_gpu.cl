// Runs a sequence of short kernels in one launch, on NVIDIA's Hopper. The host takes twice as long
// to enqueue such a kernel as the GPU takes to run it.
//
// A phase is a launch of a kernel whose PTX has been pasted into this one
// (runtime/programs/ptx.py). Its work-groups are dealt out to tickets, which are numbered through
// all phases. Each of this kernel's groups draws a ticket, waits until those of all earlier phases
// are done, and runs the ticket's work-groups, several side by side:
//
//     group 0   | 0 |   | 3 |.......| 7 |
//     group 1   | 1 |...| 4 |   | 6 |...| 8 |        .. is waiting
//     group 2   | 2 |.| 5 |..............
//
// A group only ever waits for lower tickets, and those were drawn by groups that are running. So
// any number of groups, started in any order, finish the sequence: it cannot hang.
//
// Defines: BUFFERS, BUFFER_PARAMS and BUFFER_ARGS; THREADS; ARENA_BYTES, the local
// memory of the phases; TABLE_INTS, a multiple of 4. The counters wrap round to 0 at the end of a
// run.

#include "tickets.h"

// The table holds a header, the phases, their arguments, and the places of its pointers. Each of
// those comes as the number of a buffer.
typedef struct {
    int tickets, first_pointer, pointers, spare;
} Header;

typedef struct {
    int first_ticket, end_ticket;
    int kernel_number, arguments; // The latter in bytes from the start of the table.
    int groups, ticket_groups, side_by_side, group_size;
    int local_bytes;
    // The next phase's weights, of which each ticket brings its share into L2 while it waits.
    int weight_bytes;
    ulong weights;
} Phase;

#define DRAWN counters
#define DONE (counters + 64)

INLINE
WITH_BARRIER void load_table(local int *table, local ulong *buffers, const global int4 *given) {
    const uint item = get_local_id(0);
    for (uint i = item; i < TABLE_INTS / 4; i += THREADS)
        ((local int4 *)table)[i] = given[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    const Header header = *(local Header *)table;
    for (uint i = item; i < header.pointers; i += THREADS) {
        local ulong *pointer = (local ulong *)(table + table[header.first_pointer + i]);
        *pointer = buffers[*pointer];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void prefetch_share(const local Phase *phase, int ticket) {
    const int tickets = phase->end_ticket - phase->first_ticket;
    const int share = CEIL_DIV(phase->weight_bytes / 16, tickets) * 16;
    const int first = (ticket - phase->first_ticket) * share;
    if (first < phase->weight_bytes)
        prefetch_bytes(phase->weights + first, min(share, phase->weight_bytes - first));
}

INLINE void run_ticket(const local Phase *phase, int ticket, uint table, uint arena, Await await) {
    const uint size = phase->group_size, place = from_first_lane((uint)get_local_id(0) / size);
    const int first = (ticket - phase->first_ticket) * phase->ticket_groups;
    const int end = min(first + phase->ticket_groups, phase->groups);
    if (place >= phase->side_by_side)
        return;
    UNROLL_BY(1) for (int group = first + place; group < end; group += phase->side_by_side) {
        run_phase(phase->kernel_number, table + phase->arguments, group,
                  (uint)get_local_id(0) - place * size, size, arena + place * phase->local_bytes,
                  1 + place, await);
        sync_warp();
        if (phase->local_bytes > 0 && group + phase->side_by_side < end)
            sync_some(1 + place, size);
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
persistent_gpu(const global int4 *given, global uint *counters, BUFFER_PARAMS) {
    local uchar arena[MAX_OF(ARENA_BYTES, 1)] __attribute__((aligned(1024)));
    local int table[TABLE_INTS] __attribute__((aligned(16)));
    local ulong buffers[BUFFERS];
    local int2 drawn;
    local uint seen;
    const bool leads = get_local_id(0) == 0;
    const int tickets = given->x, last_draw = tickets + get_num_groups(0) - 1;
    int ticket = 0, at = 0;
    if (leads) {
        ticket = count_round(DRAWN, last_draw);
        seen = 0;
        global void *const own[] = {BUFFER_ARGS};
        UNROLL for (int i = 0; i < BUFFERS; i++) {
            buffers[i] = (ulong)own[i];
        }
    }
    load_table(table, buffers, given);
    const local Phase *phases = (const local Phase *)((local Header *)table + 1);

    UNROLL_BY(1) while (true) {
        if (leads) {
            while (ticket < tickets && ticket >= phases[at].end_ticket)
                at++;
            drawn = (int2)(ticket, at);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const int2 own = drawn;
        if (own.x >= tickets)
            return;
        if (get_local_id(0) == THREADS - 1)
            prefetch_share(phases + own.y, own.x);
        const Await await = {DONE, phases[own.y].first_ticket, shared_address(&seen)};
        run_ticket(phases + own.y, own.x, shared_address(table), shared_address(arena), await);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        at = own.y;
        if (leads) {
            ticket = count_round(DRAWN, last_draw);
            publish_count(DONE, tickets - 1);
        }
    }
}
