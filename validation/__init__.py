"""Check a derivation against a NumPyro program, compare methods, and evaluate models."""

lazy from opinionlab.validation.checks.conditional import check_conditional
lazy from opinionlab.validation.checks.draws import check_draws
lazy from opinionlab.validation.checks.em_step import check_em_step
lazy from opinionlab.validation.checks.move import check_move
lazy from opinionlab.validation.checks.sampler import check_sampler
lazy from opinionlab.validation.checks.sweep import check_sweep
lazy from opinionlab.validation.checks.variational import check_variational
lazy from opinionlab.validation.comparison.comparison import compare
lazy from opinionlab.validation.errata.verdicts import errata_table
lazy from opinionlab.validation.evaluation.ljst import evaluate_ljst, summarise_ljst
lazy from opinionlab.validation.evaluation.tlcm import evaluate_tlcm, evaluate_words, summarise_tlcm
lazy from opinionlab.validation.ladder.plan import validate
lazy from opinionlab.validation.oracles.collapsed import collapsed_log_joint
lazy from opinionlab.validation.oracles.posterior import exact_posterior

__all__ = [
    "check_conditional",
    "check_draws",
    "check_em_step",
    "check_move",
    "check_sampler",
    "check_sweep",
    "check_variational",
    "collapsed_log_joint",
    "compare",
    "errata_table",
    "evaluate_ljst",
    "evaluate_tlcm",
    "evaluate_words",
    "exact_posterior",
    "summarise_ljst",
    "summarise_tlcm",
    "validate",
]
