# The template of every rule that runs a step of lieflow/workflow/steps/.


rule job:
    """A job's inputs and settings come from the plan, by the hash in its directory's name."""
    input:
        get_inputs,
    output:
        get_pattern("job", "output"),
    log:
        get_log("job"),
    conda:
        ENVIRONMENT
    params:
        command=get_command,
    shell:
        "{params.command} {log:q}"
