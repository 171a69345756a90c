"""What is known of each host: what its tools do, and how it words what it adds to a conversation.

This is data only. A host that is not listed gets the general rules of the modules that read it, and can describe
itself with `conventions`. Every pattern must take linear time on any text.
"""

from typing import NamedTuple

from turnfold_protocol.settings import ToolKind


class Host(NamedTuple):
    tools: dict[ToolKind, str]  # The names of the tools of each kind, in lower case.
    # The next three are how texts under the user's role begin, when the host wrote them.
    instructions: tuple[str, ...] = ()  # The newest of each kind is in force.
    notices: tuple[str, ...] = ()  # These report an event or carry a tool's output.
    remarks: tuple[str, ...] = ()  # These say what the user did, so they stay, but they are no request.
    # The next two are what comes before and after a text that the host puts at the end of a result, or in a notice.
    user_words: tuple[tuple[str, str], ...] = ()
    rules: tuple[tuple[str, str], ...] = ()
    plans: tuple[tuple[str, str], ...] = ()  # The same, for a plan that the model proposes in a reply.
    # The rest are patterns, searched for in the two ends of a result.
    exit_codes: tuple[str, ...] = ()  # The group is the code. These are exact enough to overrule a flag.
    jobs: tuple[str, ...] = ()  # The group is the id of a job that is still running.
    wrapping: tuple[str, ...] = ()  # A whole line that the host puts around a tool's output.


HOSTS = {
    "Claude Code": Host(
        tools={
            "read": "read",
            "edit": "edit write multiedit notebookedit",
            "run": "bash powershell",
            "poll": "bashoutput taskoutput killshell killbash taskstop",
            "skill": "skill",
            "todo": "todowrite",
            "task-create": "taskcreate",
            "task-update": "taskupdate",
            "ask": "askuserquestion",
            "plan": "exitplanmode",
            "agent": "task agent",
            "search": "grep glob ls toolsearch",
        },
        instructions=("<system-reminder>", "Base directory for this skill:", "<ide_opened_file>", "<ide_selection>"),
        notices=(
            *("<task-notification>", "<local-command-stdout>", "<local-command-stderr>", "<local-command-caveat>"),
            *("<bash-stdout>", "<system-reminder>\nNote: ", "<system-reminder>\nResult of ", "Stop hook feedback:"),
        ),
        remarks=("[Request interrupted by user",),
        user_words=(
            ("The user sent a new message while you were working:", "</system-reminder>"),
            ("The user sent the following message:", "</system-reminder>"),
            ("To tell you how to proceed, the user said:", ""),
            ("The user provided the following reason for the rejection:", ""),
        ),
        rules=(("<system-reminder>\nContents of ", "</system-reminder>"),),
        jobs=(r"\ACommand [^\n]{0,80}background[^\n]{0,40} ID: ([\w-]+)", r"\AAsync agent [^\n]*\nagentId: ([\w-]+)"),
        wrapping=(r"Exit code \d+", r"</?tool_use_error>"),
    ),
    "Codex": Host(
        tools={
            "edit": "apply_patch apply_patch_call",
            "run": "shell shell_command exec_command shell_call local_shell_call",
            "poll": "write_stdin wait",
            "script": "exec",
            "todo": "update_plan",
            "ask": "request_user_input",
            "agent": "spawn_agent wait_agent",
            "search": "tool_search_call",
        },
        instructions=("<environment_context>", "<user_instructions>", "# AGENTS.md instructions for ", "<skill>"),
        notices=("<subagent_notification>", "<user_shell_command>"),
        remarks=("<turn_aborted>",),
        plans=(("<proposed_plan>", "</proposed_plan>"),),
        exit_codes=(
            r"\A(?:Chunk ID: \w+\n)?Wall time: [^\n]*\nProcess exited with code (-?\d+)",
            r"\AExit code: (-?\d+)\nWall time",
            r'"metadata": ?\{ ?"exit_code": ?(-?\d+)[^{}]{0,80}\} ?\}\Z',
        ),
        jobs=(r"^Process running with session ID (\d+)", r"\AScript running with cell ID (\w+)"),
        wrapping=(r"(?:Chunk ID|Wall time|Original token count|Exit code)\b.*", r"Process (?:exited|running) with .*"),
    ),
    "Gemini CLI": Host(
        tools={
            "read": "read_file",
            "edit": "replace write_file",
            "run": "run_shell_command",
            "poll": "read_background_output",
            "skill": "activate_skill",
            "todo": "write_todos",
            "task-create": "tracker_create_task",
            "task-update": "tracker_update_task",
            "ask": "ask_user",
            "plan": "exit_plan_mode",
            "agent": "invoke_agent delegate_to_agent codebase_investigator",
            "search": "grep_search search_file_content list_directory",
        },
        instructions=("<session_context>", "This is the Gemini CLI. We are setting up the context"),
        notices=("System: Please continue.", "<hook_context>"),
        rules=(("--- Newly Discovered Project Context ---", "--- End Project Context ---"),),
        exit_codes=(r"^Exit Code: (-?\d+)\n(?:(?:Signal|Background PIDs): [^\n]*\n){0,2}Process Group PGID",),
        jobs=(r"\ACommand (?:moved to|is running in) (?:the )?background\W{1,3}PID: (\d+)",),
        wrapping=(r"(?:Process Group PGID|Exit Code|Signal): .*", r"Output:(?: \(empty\))?", r"</?untrusted_context>"),
    ),
    "OpenCode": Host(
        tools={"edit": "patch", "ask": "question", "plan": "plan_exit", "search": "list"},
        user_words=(("rejected permission to use this specific tool call with the following feedback:", ""),),
        rules=(("<system-reminder>\nInstructions from:", "</system-reminder>"),),
        wrapping=(r"</?(?:content|file|task_result|bash_metadata)>", r"<(?:path|type)>.*"),
    ),
    "pi": Host(
        tools={"todo": "todo", "ask": "ask questionnaire", "agent": "subagent", "search": "find"},
        wrapping=(r"\(no output\)", r"Command exited with code \d+"),
    ),
    "Cline": Host(
        tools={
            "edit": "write_to_file replace_in_file",
            "run": "execute_command",
            "ask": "ask_followup_question",
            "search": "search_files list_files",
        },
        instructions=("<environment_details>", "# TODO LIST UPDATE REQUIRED", "# task_progress"),
        notices=("[ERROR] You did not use a tool",),
        user_words=(("<feedback>", "</feedback>"), ("<answer>", "</answer>"), ("<user_message>", "</user_message>")),
    ),
    "Hermes": Host(
        tools={"run": "terminal", "skill": "skill_view", "ask": "clarify", "agent": "delegate_task"},
        notices=("[SYSTEM: Background process", "[IMPORTANT: Background process"),
        user_words=(("[OUT-OF-BAND USER MESSAGE", "[/OUT-OF-BAND USER MESSAGE]"),),
    ),
    "mini-swe-agent": Host(
        tools={"run": "bash"},
        notices=("<returncode>",),
        exit_codes=(r"\A<returncode>(-?\d+)",),
        wrapping=(r"<returncode>.*", r"</?output>"),
    ),
}
