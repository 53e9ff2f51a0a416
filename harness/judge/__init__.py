"""Pure verdicts: a step, a transcript and a time in; pending, passed, failed or blocked out."""
