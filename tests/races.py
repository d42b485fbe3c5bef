"""Make a race between two processes happen every time."""


def before_next_write(store, action):
    """Run `action` once, after an operation on `store` has done its reading and before it writes."""

    database = store._engine.database  # every view of the store writes through it

    def write(*arguments, **options):
        del database.write
        action()
        return database.write(*arguments, **options)

    database.write = write
