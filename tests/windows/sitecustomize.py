"""What every Python process under wine runs first. `wine.sh` puts it in the environment there."""

import socket

from trinitas.cli import hook

# wine 8 refuses this option. So do older versions of Windows, where Python hides it too.
del socket.TCP_KEEPIDLE

# A hook gives up rather than keep its host waiting. wine is slow, and no test may depend on how slow.
hook.INPUT_TIMEOUT_SECONDS = hook.GREETING_SECONDS = hook.ANSWER_SECONDS = 100
hook.TOTAL_TIMEOUT_SECONDS = 250
