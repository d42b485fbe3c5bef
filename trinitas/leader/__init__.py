"""One server leads: it holds the model, runs the background jobs and answers the hooks.

`election.py` chooses it, `listener.py` is its socket, and `client.py` is how the others reach it.
`shared_model.py` lets the other servers use its model. Nothing depends on there being a leader: whoever gets
no answer does the same work in its own process.
"""
