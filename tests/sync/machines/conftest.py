import pytest

from tests.sync.machines.driver import Machine


@pytest.fixture
def machine(home, tmp_path):
    """Return a function that adds a machine to one sync."""
    made = []

    def add(name, folder="shared", **options):
        key = made[0].setup.key if made else None
        made.append(Machine(tmp_path / name, tmp_path / folder, key, **options))
        return made[-1]

    yield add
    for one in made:
        one.memory.close()


@pytest.fixture
def laptop(machine):
    return machine("laptop")


@pytest.fixture
def desktop(machine, laptop):
    return machine("desktop")
