//! Aggregate and window functions.

mod adapted;
mod frame;
mod recipes;
pub(crate) mod time_windows;

use adapted::Adapted;

use super::{Body, Declaration};

pub(super) const FUNCTIONS: &[&[Declaration]] = &[AGGREGATES, OVER, TIME_WINDOWS];

const AGGREGATES: &[Declaration] = &[
    Declaration {
        names: &["count"],
        usage: "COUNT([DISTINCT] value) or COUNT(*)",
        about: "The number of values that are not NULL, or of rows.",
        body: Body::Stock("count"),
    },
    Declaration {
        names: &["count_if"],
        usage: "COUNT_IF(condition)",
        about: "The number of rows for which the condition holds.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::COUNT_IF)),
    },
    Declaration {
        names: &["approx_count_distinct"],
        usage: "APPROX_COUNT_DISTINCT(value)",
        about: "The number of different values, which is exact here.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::COUNT_DISTINCT)),
    },
    Declaration {
        names: &["sum"],
        usage: "SUM([DISTINCT] number)",
        about: "The total: a BIGINT for integers, a DECIMAL(38, s) for decimals, and else of the numbers' type.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::SUM)),
    },
    Declaration {
        names: &["avg", "mean"],
        usage: "AVG([DISTINCT] number)",
        about: "The average: a DOUBLE for integers, and for decimals a DECIMAL with at least 6 places.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::AVG)),
    },
    Declaration {
        names: &["min"],
        usage: "MIN(value)",
        about: "The least value.",
        body: Body::Stock("min"),
    },
    Declaration {
        names: &["max"],
        usage: "MAX(value)",
        about: "The greatest value.",
        body: Body::Stock("max"),
    },
    Declaration {
        names: &["_float_min"],
        usage: "MIN(value)",
        about: "The least float of a group.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::FLOAT_MIN)),
    },
    Declaration {
        names: &["_float_max"],
        usage: "MAX(value)",
        about: "The greatest float of a group.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::FLOAT_MAX)),
    },
    Declaration {
        names: &["min_by", "max_by"],
        usage: "MAX_BY(value, order)",
        about: "The value of a row whose second argument is the greatest, or the least.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["var_samp", "variance"],
        usage: "VAR_SAMP(number)",
        about: "The variance of a sample, computed in doubles and typed as AVG is.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::VAR_SAMP)),
    },
    Declaration {
        names: &["var_pop"],
        usage: "VAR_POP(number)",
        about: "The variance of a population.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::VAR_POP)),
    },
    Declaration {
        names: &["stddev_samp", "stddev", "std"],
        usage: "STDDEV_SAMP(number)",
        about: "The standard deviation of a sample.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::STDDEV_SAMP)),
    },
    Declaration {
        names: &["stddev_pop"],
        usage: "STDDEV_POP(number)",
        about: "The standard deviation of a population.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::STDDEV_POP)),
    },
    Declaration {
        names: &["bool_and", "every"],
        usage: "BOOL_AND(condition)",
        about: "Whether the condition holds for all rows.",
        body: Body::Stock("bool_and"),
    },
    Declaration {
        names: &["bool_or", "some"],
        usage: "BOOL_OR(condition)",
        about: "Whether the condition holds for any row.",
        body: Body::Stock("bool_or"),
    },
    Declaration {
        names: &["listagg"],
        usage: "LISTAGG([DISTINCT] text[, 'separator'])",
        about: "Joins the texts that are not NULL, by default with commas.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::LISTAGG)),
    },
    Declaration {
        names: &["array_agg"],
        usage: "ARRAY_AGG([DISTINCT] value) [IGNORE NULLS]",
        about: "An array of the values; NULL for no rows.",
        body: Body::Stock("array_agg"),
    },
    Declaration {
        names: &["collect_list"],
        usage: "COLLECT_LIST(value)",
        about: "An array of the values that are not NULL.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::COLLECT_LIST)),
    },
    Declaration {
        names: &["collect_set"],
        usage: "COLLECT_SET(value)",
        about: "An array of the different values that are not NULL.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::COLLECT_SET)),
    },
    Declaration {
        names: &["collect"],
        usage: "COLLECT(value)",
        about: "A multiset of the values that are not NULL.",
        body: Body::Aggregate(|name| Adapted::function(name, &recipes::COLLECT)),
    },
    Declaration {
        names: &["json_arrayagg"],
        usage: "JSON_ARRAYAGG(value [NULL ON NULL])",
        about: "A JSON array of the values, by default without nulls.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["json_objectagg"],
        usage: "JSON_OBJECTAGG([KEY] key VALUE value [ABSENT ON NULL])",
        about: "A JSON object of the pairs, in the order of their keys.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["first_value"],
        usage: "FIRST_VALUE(value) [RESPECT NULLS]",
        about: "The first value that is not NULL.",
        body: Body::Stock("first_value"),
    },
    Declaration {
        names: &["last_value"],
        usage: "LAST_VALUE(value) [RESPECT NULLS]",
        about: "The last value that is not NULL.",
        body: Body::Stock("last_value"),
    },
    Declaration {
        names: &["first", "last"],
        usage: "FIRST(value[, ignore_nulls])",
        about: "The first or the last value, even if it is NULL.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["grouping", "grouping_id"],
        usage: "GROUPING(column, ...)",
        about: "A bit for each column, which is 1 where a ROLLUP, CUBE or grouping set leaves it out.",
        body: Body::Stock("grouping"),
    },
    Declaration {
        names: &["group_id"],
        usage: "GROUP_ID()",
        about: "Use GROUPING(column, ...) to tell grouping sets apart.",
        body: Body::Refused,
    },
    Declaration {
        names: &["single_value"],
        usage: "SINGLE_VALUE(value)",
        about: "Write ELEMENT(ARRAY_AGG(value)).",
        body: Body::Refused,
    },
];

const OVER: &[Declaration] = &[
    Declaration {
        names: &["row_number"],
        usage: "ROW_NUMBER() OVER (...)",
        about: "The number of the row, from 1.",
        body: Body::Stock("row_number"),
    },
    Declaration {
        names: &["rank"],
        usage: "RANK() OVER (...)",
        about: "The rank, with gaps after ties.",
        body: Body::Stock("rank"),
    },
    Declaration {
        names: &["dense_rank"],
        usage: "DENSE_RANK() OVER (...)",
        about: "The rank, without gaps.",
        body: Body::Stock("dense_rank"),
    },
    Declaration {
        names: &["percent_rank"],
        usage: "PERCENT_RANK() OVER (...)",
        about: "The rank, from 0 to 1.",
        body: Body::Stock("percent_rank"),
    },
    Declaration {
        names: &["cume_dist"],
        usage: "CUME_DIST() OVER (...)",
        about: "The share of rows up to this one and its ties.",
        body: Body::Stock("cume_dist"),
    },
    Declaration {
        names: &["ntile"],
        usage: "NTILE(count) OVER (...)",
        about: "Which of so many even parts the row is in, from 1.",
        body: Body::Stock("ntile"),
    },
    Declaration {
        names: &["lag"],
        usage: "LAG(value[, offset[, default]]) OVER (...)",
        about: "The value of an earlier row.",
        body: Body::Stock("lag"),
    },
    Declaration {
        names: &["lead"],
        usage: "LEAD(value[, offset[, default]]) OVER (...)",
        about: "The value of a later row.",
        body: Body::Stock("lead"),
    },
];

const TIME_WINDOWS: &[Declaration] = &[
    Declaration {
        names: &["tumble"],
        usage: "TABLE(TUMBLE(TABLE t, DESCRIPTOR(time), size[, offset]))",
        about: "Adds the columns `window_start`, `window_end` and `window_time` of windows that follow each other.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["hop"],
        usage: "TABLE(HOP(TABLE t, DESCRIPTOR(time), slide, size[, offset]))",
        about: "A row for each of the overlapping windows that hold the time.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["cumulate"],
        usage: "TABLE(CUMULATE(TABLE t, DESCRIPTOR(time), step, size[, offset]))",
        about: "A row for each of the growing windows that hold the time.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["tumble_start", "tumble_end", "tumble_rowtime"],
        usage: "TUMBLE_START(time, size)",
        about: "A bound of the window of `GROUP BY TUMBLE(time, size)`.",
        body: Body::Syntax,
    },
    Declaration {
        names: &["hop_start", "hop_end", "hop_rowtime", "hop_proctime", "tumble_proctime"],
        usage: "HOP_START(time, slide, size)",
        about: "Select `window_start` or `window_end` from TABLE(HOP(...)) or TABLE(TUMBLE(...)).",
        body: Body::Refused,
    },
    Declaration {
        names: &["session", "session_start", "session_end", "session_rowtime", "session_proctime"],
        usage: "SESSION(time, gap)",
        about: "Find the gaps with LAG(time) OVER (...).",
        body: Body::Refused,
    },
    Declaration {
        names: &["_window_start"],
        usage: "TUMBLE(timestamp, interval)",
        about: "The start of the window that holds the time.",
        body: Body::scalar(time_windows::takes, time_windows::gives, time_windows::start),
    },
    Declaration {
        names: &["_window_edge"],
        usage: "TUMBLE_END(timestamp, interval)",
        about: "The time after the intervals, in milliseconds.",
        body: Body::scalar(time_windows::takes, time_windows::gives, time_windows::edge),
    },
];
