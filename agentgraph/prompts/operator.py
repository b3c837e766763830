"""What tickets say to operators."""

OPERATOR: dict[str, str] = {
    "why_rule": "The shop's rule for {tool} asks for approval.",
    "why_rule_failed": "The shop's rule for {tool} could not be run.",
    "why_decided_before": "An operator has already rejected or changed a request like this one.",
    "why_paused": "Actions are paused.",
    "why_unknown": "{tool} gave no clear result: {cause}.",
    "why_undo_failed": "Undoing {tool} failed: {cause}.",
    "why_asked": "The customer asked for a person.",
    "why_transferred": "The agent {agent} asked for a person: {reason}",
    "why_local": "no language model was at work, and the local tier could not help.",
    "why_looping": "The agents passed the customer back and forth.",
    "why_steps": "The agent {agent} reached its step limit.",
    "why_unchecked": "No draft passed the reply checks: {reason}",
    "why_remote": "The remote agent {agent} could not help: {cause}.",
    "why_interrupted": "This turn was interrupted again and again.",
    "suggest_approval": "Approve, edit or reject: {action}",
    "suggest_handover": "Take the conversation over, answer the customer, then hand it back.",
    "suggest_unknown_outcome": "Check in your system whether this happened: {action}, key {key}",
    "suggest_failed_undo": "Check in your system whether this still stands, and reverse it: {action}",
}
