# Tables, figures and the report.


localrules:
    table,
    view_table,
    measure_claims,
    judge_claims,
    write_report,


use rule job as table with:
    output:
        report(get_outputs("table")[0], category="Tables", labels=get_report_labels),
        get_outputs("table")[1:],
    log:
        get_log("table"),
    resources:
        mem_mb=scale_with_attempt(1000),
        runtime=scale_with_attempt(2),


use rule job as view_table with:
    output:
        report(get_outputs("view_table")[0], category="Tables", labels=get_report_labels),
        get_outputs("view_table")[1:],
    log:
        get_log("view_table"),
    resources:
        mem_mb=scale_with_attempt(1000),
        runtime=scale_with_attempt(2),


use rule job as figure with:
    output:
        report(get_outputs("figure")[0], category="Figures", labels=get_report_labels),
        get_outputs("figure")[1:],
    log:
        get_log("figure"),
    group:
        "drawing"
    resources:
        mem_mb=scale_with_attempt(1500),
        runtime=scale_with_attempt(3, paper=20),


use rule job as animation with:
    output:
        get_outputs("animation"),
    log:
        get_log("animation"),
    group:
        "drawing"
    resources:
        mem_mb=scale_with_attempt(1500),
        runtime=scale_with_attempt(3),


use rule job as epoch_times with:
    output:
        get_outputs("epoch_times"),
    log:
        get_log("epoch_times"),
    resources:
        gpu=1,
        mem_mb=scale_with_attempt(2000, paper=12000),
        runtime=scale_with_attempt(5, paper=20),


use rule job as measure_claims with:
    output:
        get_outputs("measure_claims"),
    log:
        get_log("measure_claims"),
    resources:
        mem_mb=scale_with_attempt(1500),
        runtime=scale_with_attempt(2),


use rule job as judge_claims with:
    output:
        get_outputs("judge_claims"),
    log:
        get_log("judge_claims"),
    resources:
        mem_mb=scale_with_attempt(1000),
        runtime=scale_with_attempt(2),


use rule job as write_report with:
    output:
        get_outputs("write_report"),
    log:
        get_log("write_report"),
    resources:
        mem_mb=scale_with_attempt(1500),
        runtime=scale_with_attempt(5),
