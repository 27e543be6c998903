# View synthesis: image data, training and scores.


use rule job as view_data with:
    output:
        get_outputs("view_data"),
    log:
        get_log("view_data"),
    priority: 2  # these begin the longest chains of jobs
    group:
        get_job_group("data")
    resources:
        mem_mb=scale_with_attempt(3000, paper=32000),
        runtime=scale_with_attempt(10, paper=480),


use rule job as train_views with:
    output:
        get_outputs("train_views"),
    log:
        get_log("train_views"),
    priority: 1
    group:
        get_job_group("views")
    resources:
        gpu=1,
        mem_mb=scale_with_attempt(2000, paper=32000),
        runtime=scale_with_attempt(15, paper=1440),


use rule job as score_views with:
    output:
        get_outputs("score_views"),
    log:
        get_log("score_views"),
    group:
        get_job_group("scoring")
    resources:
        mem_mb=scale_with_attempt(2000, paper=16000),
        runtime=scale_with_attempt(5, paper=120),
