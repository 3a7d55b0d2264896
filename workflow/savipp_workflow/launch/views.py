"""A launch in words: its estimate, its status and its failures."""

from collections.abc import Sequence

from savipp_workflow.launch.chips import GIB
from savipp_workflow.launch.estimates import EFFICIENCY, estimate_of
from savipp_workflow.launch.launcher import Launcher
from savipp_workflow.launch.measurements import measurement
from savipp_workflow.launch.trial import Trial

_KEEPS_UP = 1.1  # a step with loading, over one without


def estimate(launcher: Launcher) -> str:
    """Returns the jobs that a launch would submit, with their time and cost."""
    cluster, jobs = launcher.cluster, launcher.named("waiting")
    if not jobs:
        return "No job needs to be submitted."
    rows, costs = [("JOB", "TIME", "FROM", "COST")], []
    ends: dict[str, float] = {}
    in_turn = busy = 0.0
    for job in jobs:
        time_s, basis, cores = estimate_of(cluster, job) or (None, "", None)
        costs.append(cost := _cost(cluster.price(job), time_s))
        rows.append((job.name, _duration(time_s), basis, _money(cost)))
        start = max((ends[name] for name in job.after if name in ends), default=0)
        ends[job.name] = start + (time_s or 0)
        in_turn += time_s or 0
        busy += (time_s or 0) * cluster.share(job, cores)
    bases, total = {basis for _, _, basis, _ in rows}, sum(filter(None, costs))
    cost_text = _money(total)
    if None in costs:
        cost_text = f"at least {cost_text}" if total else "unknown"
    lines = [
        *_columns(rows),
        f"{len(jobs)} jobs: {'at least' if '' in bases else 'about'} {_duration(in_turn)} "
        f"one after another, or {_duration(max(busy, *ends.values()))} side by side. "
        f"Estimated cost: {cost_text}.",
    ]
    if "operations" in bases:
        lines.append(
            f"Times from operations assume {EFFICIENCY * 100:.0f} % of the chips' peak rate. "
            "--trial measures them."
        )
    if "" in bases or None in costs:
        lines.append("? is unknown. --trial measures times, and prices are set under `launch`.")
    return "\n".join(lines)


def measured(trial: Trial) -> str:
    """Returns what a trial has found of each kind of training."""
    rows = [("TRAINING", "ON", "STEP", "SHARE OF RATE", "DEVICE MEMORY", "HOST MEMORY", "LOADER")]
    for job in trial.named("done"):
        if not ((found := measurement(trial.cluster, job)) and (timing := found.timing)):
            continue
        chip = trial.cluster.allocation(job).chip
        peak = chip and chip.rate
        share = timing.operations / timing.step_s / timing.devices / (peak or timing.product_rate)
        slowdown = timing.loaded_step_s / timing.device_step_s
        rows.append(
            (
                job.stage.key,
                f"{timing.devices} x {timing.device_kind}",
                f"{timing.step_s * 1000:,.0f} ms",
                f"{share * 100:.1f} % of {'the peak' if peak else 'a matrix product'}",
                _memory(timing.device_bytes),
                _memory(timing.host_bytes),
                "keeps up" if slowdown < _KEEPS_UP else f"adds {(slowdown - 1) * 100:.0f} %",
            )
        )
    return "\n".join(_columns(rows)) if rows[1:] else ""


def costs_money(launcher: Launcher) -> bool:
    return any(map(launcher.cluster.charges, launcher.named("waiting")))


def status(launcher: Launcher) -> str:
    rows = [("STAGE", "STATE", "JOB", "LOG")]
    for name, job in launcher.jobs.items():
        state, entry = launcher.states.get(name), launcher.queue.get(name)
        if entry:
            phase = f"{entry.phase} ({entry.detail})" if entry.detail else entry.phase
            rows.append(
                (
                    name,
                    phase,
                    entry.id,
                    launcher.cluster.log_of(job) if entry.phase != "queued" else "",
                )
            )
        elif state == "waiting" and job.log and not job.receipt:
            rows.append((name, "failed or cancelled", "", launcher.cluster.log_of(job)))
        else:
            words = {None: "up to date", "done": "done, not yet recorded"}.get(state, "stale")
            rows.append((name, words, "", ""))
    return "\n".join(_columns(rows))


def failures(launcher: Launcher) -> str:
    """Returns nothing if every job is done."""
    lines = []
    for job in launcher.named("failed"):
        cause = (
            "ran with other inputs, settings or code" if job.receipt else "failed or was cancelled"
        )
        lines.append(f"{job.name} {cause}. Its log: {launcher.cluster.log_of(job)}")
    if others := launcher.named("blocked", "waiting", "submitted"):
        why = "need those, and did not run" if lines else "were cancelled"
        lines.append(f"{len(others)} stages {why}.")
    return "\n".join([*lines, "Launch again to go on."]) if lines else ""


def _cost(price: float | None, time_s: float | None) -> float | None:
    if price == 0:
        return 0
    return None if price is None or time_s is None else price * time_s / 3600


def _duration(time_s: float | None) -> str:
    if time_s is None:
        return "?"
    units = (("days", 86400), ("h", 3600), ("min", 60))
    unit, length = next(((u, length) for u, length in units if time_s >= 2 * length), ("s", 1))
    return f"{time_s / length:.{int(length > 1 and time_s < 10 * length)}f} {unit}"


def _memory(size: int) -> str:
    return f"{size / GIB:.1f} GiB" if size >= GIB else f"{size / 2**20:.0f} MiB"


def _money(cost: float | None) -> str:
    if cost is None:
        return "?"
    return f"${cost:,.0f}" if cost >= 10 else "<$0.01" if 0 < cost < 0.01 else f"${cost:.2f}"


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
