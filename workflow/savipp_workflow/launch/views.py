"""A launch in words: its estimate, its status and its failures."""

from collections.abc import Sequence

from savipp_workflow.launch.jobs import Job
from savipp_workflow.launch.launcher import Launcher
from savipp_workflow.launch.resources import seconds


def estimate(launcher: Launcher) -> str:
    """Returns the jobs that a launch would submit, with their time and cost."""
    jobs = launcher.named("waiting")
    if not jobs:
        return "No job needs to be submitted."
    times = {job.name: _seconds(job) for job in jobs}
    costs = {job.name: _cost(launcher.cluster.price(job), times[job.name]) for job in jobs}
    ends: dict[str, float] = {}
    for job in jobs:
        start = max((ends[name] for name in job.after if name in ends), default=0)
        ends[job.name] = start + (times[job.name] or 0)
    lines = _columns(
        [("JOB", "TIME", "COST"), *((n, _duration(times[n]), _money(costs[n])) for n in times)]
    )
    in_turn, total = (sum(filter(None, each.values())) for each in (times, costs))
    lines.append(
        f"{len(jobs)} jobs: about {_duration(in_turn)} one after another, or "
        f"{_duration(max(ends.values()))} side by side. Estimated cost: {_money(total)}."
    )
    if None in (*times.values(), *costs.values()):
        lines.append(
            "The totals leave out what is marked ?. Set `expect` and `price` under `launch`."
        )
    return "\n".join(lines)


def costs_money(launcher: Launcher) -> bool:
    return any(launcher.cluster.price(job) != 0 for job in launcher.named("waiting"))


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


def _seconds(job: Job) -> float | None:
    if job.resources.expect:
        return seconds(job.resources.expect)
    return job.receipt.seconds if job.receipt else None


def _cost(price: float | None, time_s: float | None) -> float | None:
    if price == 0:
        return 0
    return None if price is None or time_s is None else price * time_s / 3600


def _duration(time_s: float | None) -> str:
    if time_s is None:
        return "?"
    units = (("days", 86400), ("h", 3600), ("min", 60))
    unit, length = next(((u, length) for u, length in units if time_s >= 2 * length), ("s", 1))
    return f"{time_s / length:.0f} {unit}"


def _money(cost: float | None) -> str:
    return "?" if cost is None else f"${cost:,.0f}" if cost >= 10 else f"${cost:.2f}"


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
