# Each entry under `own_data`: its symmetry, and each method's distance from it.


use rule job as discover with:
    output:
        get_outputs("discover"),
    log:
        get_log("discover"),
    resources:
        mem_mb=scale_with_attempt(3000),
        runtime=scale_with_attempt(5),


use rule job as own_clouds with:
    output:
        get_outputs("own_clouds"),
    log:
        get_log("own_clouds"),
    group:
        "data"
    resources:
        mem_mb=scale_with_attempt(3000),
        runtime=scale_with_attempt(5),


use rule job as own_table with:
    output:
        get_outputs("own_table"),
    log:
        get_log("own_table"),
    resources:
        mem_mb=scale_with_attempt(1500),
        runtime=scale_with_attempt(5),
