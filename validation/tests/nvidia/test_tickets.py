"""A model check of persistent_gpu.cl: every interleaving of its groups' steps, on small plans.

Only `resident` groups run at once, and another starts only when one has returned.
"""

import itertools

import pytest


def moves(state, ends, resident, fixed):
    """Each state after one group's next step. With `fixed`, tickets are dealt out and not drawn."""
    groups, drawn, done, ran = state
    tickets, running = ends[-1], sum(at not in ("new", "gone") for at, _ in groups)

    def draw(me, last):
        if fixed:
            return (me if last is None else last + len(groups)), drawn
        return drawn, (drawn + 1) % (tickets + len(groups))

    for me, (at, ticket) in enumerate(groups):
        own, after = None, (drawn, done, ran)
        if at == "new" and running < resident:
            ticket, count = draw(me, None)
            own, after = ("wait", ticket), (count, done, ran)
        elif at == "wait" and ticket >= tickets:
            own = ("gone", 0)
        elif at == "wait" and done >= (first := max(e for e in (0, *ends) if e <= ticket)):
            assert ran >= set(range(first)), "a phase started before the last had ended"
            own = ("run", ticket)
        elif at == "run":
            assert ticket not in ran, "a ticket ran twice"
            following, count = draw(me, ticket)
            own, after = ("publish", following), (count, done, ran | {ticket})
        elif at == "publish":
            own, after = ("wait", ticket), (drawn, (done + 1) % tickets, ran)
        if own:
            yield ((*groups[:me], own, *groups[me + 1 :]), *after)


def last_states(phases, groups, resident, fixed=False):
    ends, last = list(itertools.accumulate(phases)), set()
    seen = {((("new", 0),) * groups, 0, 0, frozenset())}
    waiting = list(seen)
    while waiting:
        following = set(moves(state := waiting.pop(), ends, resident, fixed))
        last |= set() if following else {state}
        waiting += following - seen
        seen |= following
    return last


@pytest.mark.parametrize("phases", [(1,), (3, 1, 2), (1, 1, 4), (2, 2, 2)])
@pytest.mark.parametrize(("groups", "resident"), [(1, 1), (3, 1), (3, 2), (3, 3), (4, 4)])
def test_every_order_runs_all_tickets_and_leaves_the_counters_at_zero(phases, groups, resident):
    finished = ((("gone", 0),) * groups, 0, 0, frozenset(range(sum(phases))))
    assert last_states(phases, groups, resident) == {finished}


def test_tickets_that_are_dealt_out_would_hang_if_a_group_is_not_resident():
    ends = last_states((3, 3), groups=3, resident=2, fixed=True)
    assert any(at == "wait" for groups, *_ in ends for at, _ in groups)
