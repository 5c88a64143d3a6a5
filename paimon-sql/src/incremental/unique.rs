//! Finds the sets of columns in which no two rows of a node are equal.

use datafusion::logical_expr::{Expr, JoinType};

use super::node::{Join, Node, Op};

/// Joins multiply the candidates, and only the shortest are of use.
const MOST_KEYS: usize = 16;

type Key = Vec<String>;

/// Shortest first. An empty key means at most one row.
pub(super) fn unique_keys(node: &Node) -> Vec<Key> {
    let below = || node.inputs.first().map(|input| unique_keys(input)).unwrap_or_default();
    let numbered = |partition: &[String], call: &Expr| {
        let is_numbering = matches!(call.clone().unalias(),
            Expr::WindowFunction(call) if call.fun.name() == "row_number");
        is_numbering.then(|| [partition, &[call.qualified_name().1]].concat())
    };
    let mut keys = match &node.op {
        Op::Scan(scan) => {
            let schema = scan.table.schema();
            // With fixed buckets, a key that lacks the partition is unique only within that.
            let is_global = schema.options.get("bucket").is_none_or(|count| count == "-1");
            let partition = schema.partition_keys.iter().filter(|_| !is_global);
            let name = |stored: &String| {
                let at = scan.columns.iter().position(|at| schema.fields[*at].name == *stored)?;
                Some(node.schema.field(at).name().clone())
            };
            let key = schema.primary_keys.iter().chain(partition).map(name).collect::<Option<_>>();
            key.filter(|_| !schema.primary_keys.is_empty()).into_iter().collect()
        }
        Op::Project(_) => {
            let origins = Vec::from_iter(node.names().into_iter().map(|it| (node.origin(&it), it)));
            let copy = |name: &String| {
                origins
                    .iter()
                    .find(|(origin, _)| origin.as_ref() == Some(name))
                    .map(|it| it.1.clone())
            };
            below().iter().filter_map(|key| key.iter().map(copy).collect()).collect()
        }
        Op::Filter(_) => below(),
        Op::Join(join) => of_join(join, below(), unique_keys(&node.inputs[1])),
        Op::Aggregate(aggregate) => {
            let groups = [aggregate.groups.clone()];
            below()
                .into_iter()
                .filter(|key| is_within(key, &groups[0]))
                .chain(groups.clone())
                .collect()
        }
        Op::Window { partition, call } => {
            below().into_iter().chain(numbered(partition, call)).collect()
        }
        Op::Top(top) => {
            let numbered = top.rank.as_ref().and_then(|rank| numbered(&top.partition, rank));
            let is_single = top.count <= 1 && (top.rank.is_none() || numbered.is_some());
            let single = is_single.then(|| top.partition.clone());
            single.into_iter().chain(numbered).chain(below()).collect()
        }
        Op::Generated(_) | Op::Constant(_) | Op::Unnest(..) | Op::Union => Vec::new(),
    };
    for key in &mut keys {
        let all = std::mem::take(key);
        all.into_iter().for_each(|name| key.extend((!key.contains(&name)).then_some(name)));
    }
    keys.sort_by_key(Vec::len);
    keys.truncate(MOST_KEYS);
    keys
}

fn is_within(key: &[String], columns: &[String]) -> bool {
    key.iter().all(|name| columns.contains(name))
}

fn of_join(join: &Join, left: Vec<Key>, right: Vec<Key>) -> Vec<Key> {
    let (left_on, right_on): (Key, Key) = join.on.iter().cloned().unzip();
    let has_one_match = |keys: &[Key], on: &[String]| keys.iter().any(|key| is_within(key, on));
    let mut keys = match join.kind {
        JoinType::Inner | JoinType::Left if !has_one_match(&right, &right_on) => Vec::new(),
        _ => left.clone(),
    };
    if join.kind != JoinType::Inner {
        return keys;
    }
    if has_one_match(&left, &left_on) {
        keys.extend(right.iter().cloned());
    }
    keys.extend(left.iter().flat_map(|left| right.iter().map(|right| [&left[..], right].concat())));
    // The query may select either of two equal columns.
    for (from, to) in [(&left_on, &right_on), (&right_on, &left_on)] {
        let other = |name: &String| from.iter().position(|it| it == name).map(|at| to[at].clone());
        let swap = |key: &Key| key.iter().map(|name| other(name).unwrap_or(name.clone())).collect();
        let swapped = Vec::from_iter(keys.iter().map(swap).filter(|key| !keys.contains(key)));
        keys.extend(swapped);
    }
    keys
}
