"""Distil what was said into lessons and atoms, those into scenarios, and scenarios into a persona.

The caller's model answers one prompt for each batch, and code checks and stores the answer.

| Module | Job |
|---|---|
| `jobs.py` | `Distiller`, which hands out a batch and takes its answer, for every layer. Start here. |
| `backlog.py` | The messages that no model has read, and cutting them into batches. |
| `reading.py` | The `lesson` layer: its prompt, and the shape of its answer. |
| `merging.py` | Checking what the model proposes about lessons, and carrying it out. |
| `pairs.py` | The part of that prompt which asks whether one note corrects another. |
| `layer_prompts.py` | The prompts of the layers above. |
| `items.py` | Storing atoms, scenarios and personas. |
| `costs.py` | What it has all cost. |
"""

from trinitas.reasoning.distilling.jobs import UPWARDS, Distilled, Distiller, Job, Layer

__all__ = ["UPWARDS", "Distilled", "Distiller", "Job", "Layer"]
