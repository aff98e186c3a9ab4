"""What is asked of a case on every target."""

from statistics import median

from measuring import Dispatch, Outcome

LONGEST_WHOLE_ROW = 8192
MOST_READS = 2
MOST_DISPATCHES = 3
MEDIAN_RATIO = 1.2
WORST_RATIO = 3.0


def reads(outcome: Outcome) -> float:
    return round(sum(dispatch.input_share for dispatch in outcome.dispatches), 1)


def ratio(outcome: Outcome) -> float | None:
    """All of our time, over only the driver's share of stock ncnn's, which can store its SPIR-V."""
    return outcome.ours.total_ms / outcome.stock.driver_ms if outcome.ours and outcome.stock else None


def is_norm(outcome: Outcome) -> bool:
    return outcome.case.operator != "fwht"


def judged_ratios(outcomes: list[Outcome]) -> list[float]:
    return [value for outcome in outcomes if is_norm(outcome) and (value := ratio(outcome))]


def spills(dispatch: Dispatch) -> bool:
    return dispatch.figures.get("spills", 0) > 0 or dispatch.figures.get("scratch", 0) > 0


def failures(outcome: Outcome) -> list[str]:
    """These fail the run."""
    compiled = [dispatch for dispatch in outcome.dispatches if dispatch.figures]
    checks = {
        f"not compiled: {outcome.fault}": bool(outcome.fault),
        "the driver does not say whether it spills": not outcome.fault
        and not any("spills" in dispatch.figures for dispatch in compiled),
        "spills or scratch memory": any(map(spills, compiled)),
        "f16 rounded towards zero": any(dispatch.truncates_f16 for dispatch in compiled),
    }
    return [what for what, found in checks.items() if found]


def misses(outcome: Outcome) -> list[str]:
    """These are only shown."""
    case, dispatches = outcome.case, outcome.dispatches
    length = int(case.shape.split("x")[-1])
    is_short_row = case.operator not in ("groupnorm", "instancenorm", "grn") and length <= LONGEST_WHOLE_ROW
    quad_bits = 4 * int(case.type[1:])
    aligned = [dispatch for dispatch in dispatches if dispatch.figures and length % 4 == 0]
    checks = {
        f"a row of up to {LONGEST_WHOLE_ROW} in several dispatches": is_short_row and len(dispatches) > 1,
        f"over {MOST_READS} reads": is_norm(outcome) and reads(outcome) > MOST_READS,
        f"over {MOST_DISPATCHES} dispatches": is_norm(outcome) and len(dispatches) > MOST_DISPATCHES,
        "no load of a whole quad": any(
            d.input_share and max(d.loads, default=0) < quad_bits for d in aligned
        ),
        "no store of a whole quad": any(
            d.output_share and max(d.stores, default=0) < quad_bits for d in aligned
        ),
        "no ratio, since stock ncnn failed": outcome.ours is not None and outcome.stock is None,
        f"a ratio over {WORST_RATIO}": any(value > WORST_RATIO for value in judged_ratios([outcome])),
    }
    return [what for what, found in checks.items() if found]


def misses_median(outcomes: list[Outcome]) -> bool:
    return not outcomes[0].target.emulated and median(judged_ratios(outcomes) or [0]) > MEDIAN_RATIO
