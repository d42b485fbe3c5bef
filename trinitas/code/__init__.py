"""Check memories against a git checkout: is their code still there, and is their branch merged?"""
