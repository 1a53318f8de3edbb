"""What the tests of Forage's own pages share."""

from contextlib import contextmanager

from shop import free_address, serves, started

PHONE = {"width": 390, "height": 844}


@contextmanager
def running(*arguments, address=None):
    address = address or free_address()
    with started(["forage", *map(str, arguments), "--listen", address]) as process:
        assert serves(process, address)
        yield address
    assert process.returncode == 0
