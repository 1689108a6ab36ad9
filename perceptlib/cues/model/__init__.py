"""The equations of the cue model. Nothing here imports a solver.

An observer is an encoding (how cues arise from sources), a belief (what the cues imply about the
sources) and a strategy (how a posterior becomes a report). A good order of reading is ``encoding``,
``beliefs``, ``posterior``, ``strategies``, ``observer``, ``observers`` and ``simulation``.
"""
