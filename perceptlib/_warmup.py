"""Compile every kernel into numba's disk cache, by running each model once."""

from dataclasses import replace


def compile_all_kernels() -> None:
    """Run each solver and each chunk learner on a small input, starting with what the dashboards need."""
    from perceptlib import chunks, cues

    observer = cues.CausalInference(p_common=0.3, sigma_v=2, sigma_a=9, sigma_p=12)
    buttons, pointer, unity = cues.Buttons([-5, 5]), cues.Pointer([-5, 5]), cues.Unity([-5, 5])

    def run_solvers(observer: cues.Observer, joint: bool = False) -> None:
        """Compute every kind of prediction, and one likelihood."""
        _ = cues.predict(observer, buttons).joint, cues.predict(observer, pointer).means
        cues.predict(observer, unity)
        cues.log_likelihood(observer, pointer, cues.simulate(observer, pointer, 1, rng=0), joint=joint)

    cues.predict(observer, buttons)
    for scenes in (["AB/..", "../.C"], ["AB", "C"]):  # the spatial model, then the presence model
        chunks.Sampler(scenes, rng=0).advance()

    for strategy in cues.STRATEGIES:
        run_solvers(replace(observer, strategy=strategy))
    run_solvers(replace(observer, sigma_motor=1))
    run_solvers(cues.GridPrior(positions=[-5, 5], table=[[2, 1], [1, 2]], sigma_v=2, sigma_a=9))

    lattice_observer = cues.FixedCriterion.using("heading")(  # type: ignore[call-arg]
        kappa=5, sigma_v=2, sigma_a=9, growth_v=0.1, growth_a=0.1, sigma_p=12, sigma_motor=1
    )
    run_solvers(lattice_observer, joint=True)
    run_solvers(replace(lattice_observer, strategy="map"), joint=True)
