from functools import partial
from types import SimpleNamespace

import panel as pn

from confevi_app.panels.region import Region
from confevi_app.state import State


class Empty(Region):
    def build(self):
        return pn.Spacer()


def test_callbacks_keep_their_order_whatever_that_of_the_servers_ticks(surrogate):
    region, ticks, ran = Empty(State(surrogate)), [], []
    region._document = SimpleNamespace(add_next_tick_callback=ticks.append)
    for number in range(3):
        region.soon(partial(ran.append, number))
    region._document = None
    for tick in reversed(ticks):
        tick()
    assert ran == [0, 1, 2]
