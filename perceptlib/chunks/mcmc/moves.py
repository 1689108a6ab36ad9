"""The declaration of a Metropolis-Hastings move, and dispatch among moves inside a kernel."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from perceptlib._numba import compile_subroutine


class Move(NamedTuple):
    """One type of proposal. Create it with :func:`define_move`.

    Attributes
    ----------
    name : str
        The name that selects the move and reports its acceptance rate.
    weight : float
        How often the move is proposed, relative to the other moves.
    source : str
        The publication that describes the move.
    propose : callable
        ``propose(state, context)`` edits the state in place and returns the log proposal ratio,
        log q(old | new) − log q(new | old), or −inf if the move does not apply. The sampler computes
        the prior and the likelihood.
    """

    name: str
    weight: float
    source: str
    propose: Callable[..., float]


def define_move(name: str, weight: float, source: str) -> Callable[[Callable[..., float]], Move]:
    """Return a decorator that compiles a proposal function into a :class:`Move`.

    Parameters
    ----------
    name : str
        The name of the move.
    weight : float
        How often the move is proposed, relative to the others. The built-in weights run from 0.5 to 24.
    source : str
        The publication that describes the move.

    Returns
    -------
    callable
        The decorator, for a function ``propose(state, context)`` in numba's nopython subset.
    """
    return lambda propose: Move(name, weight, source, compile_subroutine(propose))


def build_move_dispatcher(moves: Sequence[Move]) -> Callable[..., float]:
    """Build ``propose(index, state, context)``, which calls ``moves[index].propose``.

    The function is generated as a chain of ``if`` statements, because numba cannot cache a table of
    functions.
    """
    functions = {f"move_{index}": move.propose for index, move in enumerate(moves)}
    branches = "".join(f"    if index == {n}: return move_{n}(state, context)\n" for n in range(len(moves)))
    source = f"def propose(index, state, context):\n{branches}    return 0.0"
    exec(source, {"__name__": __name__, **functions}, functions)
    return compile_subroutine(functions["propose"])
