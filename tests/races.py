"""Make a race between two processes happen every time."""


def before_next_write(store, action):
    """Run `action` once, after an operation on `store` has done its reading and before it writes."""

    def write(**options):
        del store.write
        action()
        return store.write(**options)

    store.write = write
