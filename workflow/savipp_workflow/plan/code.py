"""Where the code of each kind of stage begins."""

from savipp_model.runs.identity import TRAINING

ENTRIES = {
    "simulate": "savipp_pipelines.simulator.run.simulate",
    "prepare": "savipp_pipelines.prepare.run.prepare",
    "check": "savipp_core.dataset.check_splits",
    "verify": "savipp_pipelines.verify.compare.verify",
    "train": TRAINING,
    "evaluate": "savipp_evaluation.scoring.evaluate.evaluate",
    "tables": "savipp_evaluation.tables.write.write_tables",
    "report": "savipp_evaluation.report.page.write_report",
}
