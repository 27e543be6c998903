# Train, sample and score: the same three rules for every method. Then the search for settings.


localrules:
    select_settings,


use rule job as train with:
    output:
        get_outputs("train"),
    log:
        get_log("train"),
    group:
        get_job_group("training")
    resources:
        gpu=1,
        mem_mb=scale_with_attempt(2000, paper=12000),
        runtime=scale_with_attempt(5, paper=720),


use rule job as sample with:
    output:
        get_outputs("sample"),
    log:
        get_log("sample"),
    group:
        get_job_group("scoring")
    resources:
        mem_mb=scale_with_attempt(1500, paper=4000),
        runtime=scale_with_attempt(3, paper=240),


use rule job as score with:
    output:
        get_outputs("score"),
    log:
        get_log("score"),
    group:
        get_job_group("scoring")
    resources:
        mem_mb=scale_with_attempt(2000),
        runtime=scale_with_attempt(5),


use rule job as curve with:
    output:
        get_outputs("curve"),
    log:
        get_log("curve"),
    group:
        get_job_group("scoring")
    resources:
        mem_mb=scale_with_attempt(1500, paper=4000),
        runtime=scale_with_attempt(3, paper=60),


use rule job as floor with:
    output:
        get_outputs("floor"),
    log:
        get_log("floor"),
    group:
        get_job_group("scoring")
    resources:
        mem_mb=scale_with_attempt(500),
        runtime=scale_with_attempt(2),


use rule job as search with:
    output:
        get_outputs("search"),
    log:
        get_log("search"),
    resources:
        gpu=1,
        mem_mb=scale_with_attempt(2000, paper=12000),
        runtime=scale_with_attempt(20, paper=1440),


use rule job as select_settings with:
    output:
        get_outputs("select_settings"),
    log:
        get_log("select_settings"),
    resources:
        mem_mb=scale_with_attempt(500),
        runtime=scale_with_attempt(2),
