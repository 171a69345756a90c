"""The built-in stages, in their default order."""

from turnfold_engine.pruning.ladder.stage import Stage, Stages
from turnfold_engine.pruning.ladder.stages import tools
from turnfold_engine.pruning.ladder.stages.attachments import offload_attachments
from turnfold_engine.pruning.ladder.stages.clip import clip
from turnfold_engine.pruning.ladder.stages.old_exchanges import remove_oldest_exchanges
from turnfold_engine.pruning.ladder.stages.reasoning import drop_reasoning
from turnfold_engine.pruning.ladder.stages.summaries import summarise_prefix, summarise_runs
from turnfold_engine.pruning.ladder.stages.superseded_reads import stub_superseded_reads
from turnfold_engine.pruning.ladder.stages.working_set import keep_working_set

STAGES: Stages = {
    stage.name: stage._replace(keeps_floor=True)
    for stage in (
        Stage("attachments", offload_attachments, "tidy"),
        Stage("skills", tools.stub_skills, "tidy"),
        Stage("superseded-reads", stub_superseded_reads, "tidy"),
        Stage("failed-inputs", tools.drop_failed_inputs, "tidy"),
        Stage("old-tools", tools.prune_old_tools, "prune"),
        Stage("reasoning", drop_reasoning, "prune"),
        Stage("remaining-tools", tools.prune_remaining_tools, "prune"),
        Stage("working-set", keep_working_set, "keep"),
        Stage("assistant-runs", summarise_runs, "summary"),
        Stage("prefix-summary", summarise_prefix, "summary"),
        Stage("clip", clip, "last-resort", remove_oldest_exchanges),
    )
}
