"""What is known of each host: what its tools do, and how it words what it adds to a conversation.

This is data only. A host that is not listed gets the general rules of the modules that read it, and can describe
itself with `conventions`. Every pattern must take linear time on any text.
"""

from typing import Literal, NamedTuple

from turnfold_protocol.settings import ToolKind


class Appended(NamedTuple):
    """A text that a host puts after a blank line at the very end of a result."""

    voice: Literal["user", "host"]  # Whose words they are. The host says its own only once.
    opening: str
    closing: str = ""  # With none, the text follows a result that is JSON, and runs to the end.
    tools: str = ""  # If the host adds it only to some tools' results, their names.


class Host(NamedTuple):
    # The names of the tools of each kind, in lower case. Where other programs use a name for another kind of tool,
    # `name(argument)` covers only the calls that have this argument.
    tools: dict[ToolKind, str]
    # Exact names of shells that keep their folder from call to call, and of those that do not.
    lasting_shells: str = ""
    fresh_shells: str = ""
    # The next four are how texts under the user's role begin, when the host wrote them.
    instructions: tuple[str, ...] = ()  # Each restates the last of its kind, so only the newest is in force.
    additions: tuple[str, ...] = ()  # These add to what was said before, so all are in force.
    notices: tuple[str, ...] = ()  # These report an event, point to earlier text, or carry a tool's output.
    remarks: tuple[str, ...] = ()  # These say what the user did, so they stay, but they are no request.
    user_tags: tuple[str, ...] = ()  # A text under the user's role that has one of these holds the user's words.
    appended: tuple[Appended, ...] = ()
    plans: tuple[str, ...] = ()  # What marks a reply as a proposed plan.
    # The rest are patterns, searched for in the two ends of a result.
    answers: tuple[str, ...] = ()  # A whole result that passes on the user's words, which are the group.
    pointers: tuple[str, ...] = ()  # A read's result that only points to an earlier one.
    folders: tuple[str, ...] = ()  # The group is the shell's folder. These are searched for in the host's texts too.
    exit_codes: tuple[str, ...] = ()  # The group is the code. These are exact enough to overrule a flag.
    failures: tuple[str, ...] = ()  # A failure that has no code. These overrule a flag too.
    jobs: tuple[str, ...] = ()  # The group is the id of a job that is still running.
    unfinished: tuple[str, ...] = ()  # A poll's result that neither names its job nor says that it has ended.
    job_reports: tuple[str, ...] = ()  # The group is the id of the job that a notice is about.
    headers: tuple[str, ...] = ()  # What the host puts before a tool's output, where `wrapping` cannot say it.
    wrapping: tuple[str, ...] = ()  # A whole line that the host puts around a tool's output.


_REMINDER_END = "</system-reminder>"

HOSTS = {
    "Claude Code": Host(
        tools={
            "read": "read",
            "edit": "edit write multiedit notebookedit",
            "run": "bash powershell monitor(command)",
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
        lasting_shells="Bash PowerShell",
        additions=tuple(f"<system-reminder>\nThe following {what}" for what in ("deferred tools", "skills")),
        instructions=("<system-reminder>", "Base directory for this skill:", "<ide_opened_file>", "<ide_selection>"),
        notices=(
            *("<task-notification>", "<local-command-stdout>", "<local-command-stderr>", "<local-command-caveat>"),
            *("<bash-stdout>", "<system-reminder>\nNote: ", "<system-reminder>\nResult of ", "Stop hook feedback:"),
            *("Tool loaded.", "Skill /"),
            *("[SYSTEM NOTIFICATION - NOT USER INPUT]", "<system-reminder>\n[SYSTEM NOTIFICATION - NOT USER INPUT]"),
        ),
        remarks=("[Request interrupted by user",),
        user_tags=("The user sent a new message while you were working:",),
        appended=(
            Appended("user", "<system-reminder>\nThe user sent a new message while you were working:", _REMINDER_END),
            Appended("host", "<system-reminder>\nContents of ", _REMINDER_END, "read edit write grep glob"),
            Appended("host", "<system-reminder>\nThe following deferred tools", _REMINDER_END),
            Appended("host", "<system-reminder>\nThe following skills", _REMINDER_END),
        ),
        answers=(r"The user doesn't want to proceed [^\n]{0,400}?(?:the user said|reason for the rejection):(.*)",),
        pointers=(r"(?:<system-reminder>\s*+)?File unchanged since ",),
        folders=(r"^Shell cwd was reset to (.+)\Z",),
        jobs=(
            r"\A(?:Command|Workflow) [^\n]{0,80}background[^\n]{0,40}\bID: ([\w-]+)",
            r"\AAsync agent [^\n]*\nagentId: ([\w-]+)",
            r"\AMonitor started \(task ([\w-]+)",
        ),
        unfinished=(r"\A(?:<\w+>[^<]*</\w+>\s*+)*<status>running</status>",),
        job_reports=(r"<task-id>([\w-]+)",),
        wrapping=(r"Exit code \d+", r"</?tool_use_error>"),
    ),
    "Codex": Host(
        tools={
            "edit": "apply_patch apply_patch_call",
            "run": "shell shell_command exec_command shell_call local_shell_call",
            "poll": "write_stdin wait sleep",
            "script": "exec",
            "todo": "update_plan",
            "ask": "request_user_input",
            "tell": "send_message_to_user_async request_user_input_async",
            "agent": "spawn_agent wait_agent followup_task interrupt_agent",
            "search": "tool_search_call list_agents view_image web__run",
        },
        fresh_shells="shell shell_command exec_command shell_call local_shell_call exec",
        additions=("<tools>", "Approved command prefix"),
        instructions=(
            *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<skill>"),
            *("<recommended_plugins>", '<codex_internal_context source="goal">'),
        ),
        notices=("<subagent_notification>", "<user_shell_command>", "<hook_prompt "),
        remarks=("<turn_aborted>",),
        plans=("<proposed_plan>",),
        folders=(r"\A<environment_context>\s*+<cwd>([^<]+)",),
        exit_codes=(
            r"\A(?:Chunk ID: \w+\n)?Wall time: [^\n]*\nProcess exited with code (-?\d+)",
            r"\AExit code: (-?\d+)\nWall time",
            r'"metadata": ?\{ ?"exit_code": ?(-?\d+)[^{}]{0,80}\} ?\}\Z',
        ),
        failures=(r"\AScript (?:failed|terminated)\nWall time",),
        jobs=(
            r"\A(?:Chunk ID: \w+\n)?Wall time: [^\n]*\nProcess running with session ID (\d+)",
            r"\AScript running with cell ID (\w+)",
            r'\AScript completed\n[^{]{0,80}\{(?:"\w+": ?[\w".]+, ?){0,3}"session_id": ?(\d+)',
        ),
        job_reports=(r'<subagent_notification>\s*+\{"agent_(?:id|path)": ?"([\w/-]+)',),
        headers=(r"Script (?:completed|failed|terminated|running)[^\n]*\nWall time[^\n]*\nOutput:\n{0,2}",),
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
            "agent": "invoke_agent codebase_investigator",
            "search": "grep_search search_file_content list_directory read_many_files",
        },
        instructions=("<session_context>", "This is the Gemini CLI. We are setting up the context"),
        notices=("System: Please continue.", "<hook_context>", "Background execution update:\n<background_output>"),
        fresh_shells="run_shell_command",
        appended=(
            Appended(
                "host",
                "--- Newly Discovered Project Context ---",
                "--- End Project Context ---",
                "read_file read_many_files list_directory replace write_file",
            ),
        ),
        exit_codes=(r"^Exit Code: (-?\d+)\n(?:(?:Signal|Background PIDs): [^\n]*\n){0,2}Process Group PGID",),
        failures=(r"\A(?:<untrusted_context>\n)?Command was (?:automatically cancelled|cancelled by user) ",),
        jobs=(r"\A(?:<untrusted_context>\n)?Command (?:moved to|is running in) background\W{1,3}PID: (\d+)",),
        unfinished=(r"\A(?:Full Log Output:|Showing last \d+ of \d+ lines:|Log is empty\.)",),
        headers=(
            r"<untrusted_context>\nOutput: (?:\(empty\))?",
            r"Command: [^\n]*\nDirectory: [^\n]*\nOutput: (?:\(empty\))?",
            r"\n?IMPORTANT: The file content has been truncated\.\n(?:.*\n){3}--- FILE CONTENT \(truncated\) ---\n",
        ),
        wrapping=(
            *(r"(?:Process Group PGID|Background PIDs|Exit Code|Signal): .*", r"Error: \(none\)"),
            *(r"Output:(?: \(empty\))?", r"</?untrusted_context>"),
        ),
    ),
    "OpenCode": Host(
        tools={"ask": "question", "plan": "plan_exit", "search": "list"},
        notices=('<task id="ses_',),
        user_tags=("The user sent the following message:",),
        appended=(Appended("host", "<system-reminder>\nInstructions from:", _REMINDER_END, "read"),),
        answers=(r"(?:Error: )?The user rejected permission [^\n]{0,80}? with the following feedback:(.*)",),
        failures=(r'\A<task id="\w+" state="error">',),
        jobs=(r'\A<task id="(\w+)" state="running">',),
        job_reports=(r'\A<task id="(\w+)"',),
        wrapping=(r"</?(?:content|file|task|task_result|task_error|shell_metadata)>", r"<(?:path>|type>|task id=).*"),
    ),
    "pi": Host(
        tools={
            "script": "codemode",
            "todo": "todo",
            "ask": "questionnaire",
            "agent": "subagent",
            "search": "find tool_search",
        },
        wrapping=(r"\(no output\)", r"Command exited with code \d+"),
    ),
    "Oh My Pi": Host(
        tools={"edit": "ast_edit", "ask": "ask(questions)", "search": "ast_grep"},
        jobs=(r"^Backgrounded as job ([\w-]+);",),
        job_reports=(r"\A<system-notice>\nBackground job ([\w-]+) has completed",),
        wrapping=(r"\[[^\]#]+#[0-9A-F]{4}\]",),
    ),
    "Cline": Host(
        tools={
            "read": "read_files",
            "edit": "editor(new_text) write_to_file replace_in_file",
            "run": "run_commands execute_command",
            "skill": "skills(skill) use_skill",
            "ask": "ask_question(options) ask_followup_question",
            "search": "search_codebase search_files list_files list_code_definition_names",
        },
        instructions=("<environment_details>", "# TODO LIST UPDATE REQUIRED", "# task_progress"),
        notices=("[ERROR] You did not use a tool", "[TASK RESUMPTION]"),
        user_tags=("<feedback>", "] Result:\n<answer>", "<user_message>"),
        answers=(
            r"(?:\[\w++[^\n]{0,500}\] Result:\n)?The user [^<]{0,300}<feedback>(.*?)</feedback>.*",
            r"\[\w++[^\n]{0,500}\] Result:\n<(?:answer|user_message)>(.*?)</(?:answer|user_message)>.*",
        ),
        failures=(r"\A(?:\[.*\] Result:\n)?The (?:tool execution failed with the following|user denied this oper)",),
        headers=(r"\[\w++(?: [^\n]{0,500})?\] Result:\n",),
    ),
    "Hermes": Host(
        tools={
            "edit": "patch",
            "run": "terminal",
            "poll": "process(session_id)",
            "skill": "skill_view",
            "ask": "clarify",
            "agent": "delegate_task",
        },
        notices=(
            *("[SYSTEM: Background process", "[IMPORTANT: Background process", "[ASYNC DELEGATION "),
            *("[System: Your previous ", "[System: The previous "),
        ),
        lasting_shells="terminal",
        user_tags=("[OUT-OF-BAND USER MESSAGE",),
        appended=(
            Appended("user", "[OUT-OF-BAND USER MESSAGE", "[/OUT-OF-BAND USER MESSAGE]"),
            Appended("host", "[Subdirectory context discovered:"),
        ),
        pointers=(r'\{"status": ?"unchanged"',),
        jobs=(r'\A\{"output": "Background process started", "session_id": "(\w+)"',),
        unfinished=(r'\A\{(?:"session_id": .*)?"status": "(?:running|timeout)"',),
        job_reports=(r"\A\[\w+: Background process (\w+) (?!matched)",),
    ),
    "mini-swe-agent": Host(
        tools={"run": "bash"},
        notices=("<returncode>",),
        exit_codes=(r"\A(?:<exception>.*</exception>\s++)?<returncode>(-?\d+)",),
        wrapping=(r"<returncode>.*", r"</?output>"),
    ),
}
