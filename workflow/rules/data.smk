# From shapes to point-cloud data sets.


localrules:
    download,


use rule job as shapes with:
    output:
        get_outputs("shapes"),
    log:
        get_log("shapes"),
    group:
        "data"
    resources:
        mem_mb=scale_with_attempt(1500),
        runtime=scale_with_attempt(5),


use rule job as clouds with:
    output:
        get_outputs("clouds"),
    log:
        get_log("clouds"),
    group:
        "data"
    resources:
        mem_mb=scale_with_attempt(1000),
        runtime=scale_with_attempt(2),


use rule job as skeleton_clouds with:
    output:
        get_outputs("skeleton_clouds"),
    log:
        get_log("skeleton_clouds"),
    group:
        "data"
    resources:
        mem_mb=scale_with_attempt(1000),
        runtime=scale_with_attempt(2),


rule download:
    """It declares no output, so it always checks the files, and Snakemake never deletes one."""
    log:
        f"{RESULTS}/logs/download.log",
    conda:
        ENVIRONMENT
    params:
        command=get_download_command,
    shell:
        "{params.command} {log:q}"
