# The names that can be requested, and the copies of results at fixed paths.


localrules:
    clean,
    publish,


rule publish:
    """Copy a job's output, such as a table, from its hashed directory to its documented path."""
    input:
        unpack(get_publish_inputs),
    output:
        f"{RESULTS}/{{path}}",
    log:
        f"{RESULTS}/logs/publish/{{path}}.log",
    wildcard_constraints:
        path="|".join(map(re.escape, plan.published)),
    conda:
        ENVIRONMENT
    shell:
        "(cp {input.source:q} {output:q}.$$ && mv {output:q}.$$ {output:q}) 2>{log:q}"


rule clean:
    """Delete this preset's models and other results that the current config does not use."""
    log:
        f"{RESULTS}/logs/clean.log",
    conda:
        ENVIRONMENT
    params:
        command=get_clean_command,
    shell:
        "{params.command} {log:q}"


for name in sorted(set(plan.targets) - {"all"}):

    rule:
        name:
            name
        input:
            get_target_paths(name),
