"""Lessons: what the user has asked for, with their own words as the evidence.

A lesson is a memory of a type in `RULE_TYPES`. Each piece of its evidence is a memory too, a quotation:

    the user's message  <-derived_from-  quotation  -supports->  lesson

So a quotation is forgotten with its message, but outlasts one that only grew old. It is archived, which keeps
it out of searches and lists.

| Module | Job |
|---|---|
| `listing.py` | `Lesson`, and finding the lessons of some namespaces. Start here. |
| `triggers.py` | When a lesson applies. |
| `evidence.py` | Which words are the user's own, and storing quotations of them. |
| `support.py` | What happens to a lesson when its evidence goes, and the other way round. |
| `descriptions.py` | A lesson with its quotations, as JSON. |
| `choices.py` | What the user decides: editing, removing, sharing and enforcing. |
| `promotion.py` | Copying lessons into `AGENTS.md` or `CLAUDE.md`. |
"""
