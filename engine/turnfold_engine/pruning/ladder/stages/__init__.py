"""The built-in stages, in their default order."""

from turnfold_engine.pruning.ladder import planner
from turnfold_engine.pruning.ladder.stage import Stage, Stages
from turnfold_engine.pruning.ladder.stages import in_place
from turnfold_engine.pruning.ladder.stages.attachments import offload_attachments
from turnfold_engine.pruning.ladder.stages.clip import clip, make_room

STAGES: Stages = {
    stage.name: stage._replace(keeps_floor=True)
    for stage in (
        Stage("attachments", offload_attachments, "tidy"),
        Stage("skills", in_place.stub_skills, "tidy"),
        Stage("superseded-reads", in_place.stub_superseded_reads, "tidy"),
        Stage("failed-inputs", in_place.drop_failed_inputs, "tidy"),
        Stage.selecting(planner.OLD_TOOLS, "prune"),
        Stage("reasoning", in_place.drop_reasoning, "prune"),
        Stage.selecting(planner.REMAINING_TOOLS, "prune"),
        Stage.selecting(planner.WORKING_SET, "keep"),
        Stage.selecting(planner.RUNS, "summary"),
        Stage.selecting(planner.PREFIX, "summary"),
        Stage("clip", clip, "last-resort", make_room),
    )
}
