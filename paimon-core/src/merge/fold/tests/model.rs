//! Compares the folder with a row-by-row model, under random options and projections.

use rand::Rng;
use rand::seq::IndexedRandom;
use serde_json::json;

use super::*;

const COLUMNS: &str = "k INT, a INT, b INT, c INT, d INT, e INT, f INT, g INT";
const NAMES: [&str; 8] = ["k", "a", "b", "c", "d", "e", "f", "g"];
/// The ordering and the protected columns of two sequence groups.
const GROUPS: [(&[usize], &[usize]); 2] = [(&[2], &[1, 3]), (&[6, 4], &[5])];

type Row = Vec<Option<i64>>;

struct Model {
    is_partial: bool,
    has_groups: bool,
    /// Whether a `-D` removes the row; with groups, through the first of them.
    removes: bool,
    functions: [Option<&'static str>; 8],
}

impl Model {
    fn random(random: &mut StdRng) -> Self {
        let is_partial = random.random_bool(0.7);
        let has_groups = is_partial && random.random_bool(0.7);
        let removes = (is_partial && !has_groups) || random.random();
        let choices = [None, Some("sum"), Some("last_value"), Some("last_non_null_value")];
        let functions = std::array::from_fn(|at| {
            let is_protected = has_groups && GROUPS.iter().any(|(_, own)| own.contains(&at));
            choices.choose(random).unwrap().filter(|_| at > 0 && (!is_partial || is_protected))
        });
        Self { is_partial, has_groups, removes, functions }
    }

    fn options(&self) -> String {
        let engine = if self.is_partial { "partial-update" } else { "aggregation" };
        let mut options = format!("merge-engine={engine}");
        if self.has_groups {
            options += " fields.b.sequence-group=a,c fields.f,d.sequence-group=e";
        }
        match (self.removes, self.has_groups) {
            (true, true) => options += " partial-update.remove-record-on-sequence-group=b",
            (true, false) => options += &format!(" {engine}.remove-record-on-delete=true"),
            _ => {}
        }
        for (name, function) in NAMES.iter().zip(self.functions) {
            options.extend(function.map(|f| format!(" fields.{name}.aggregate-function={f}")));
        }
        options
    }

    fn add(&self, at: usize, old: Option<i64>, new: Option<i64>) -> Option<i64> {
        match (self.functions[at], old, new) {
            (Some("sum"), Some(old), Some(new)) => Some(old + new),
            (Some("last_value"), ..) => new,
            _ => new.or(old),
        }
    }

    fn retract(&self, at: usize, old: Option<i64>, gone: Option<i64>) -> Option<i64> {
        match (self.functions[at], gone) {
            (Some("last_value"), _) => None,
            (_, None) => old,
            (Some("sum"), Some(gone)) => Some(old.unwrap_or(0) - gone),
            _ => None,
        }
    }

    fn aggregate(&self, records: &[(RowKind, Row)]) -> (RowKind, Row) {
        let (mut result, mut state) = (RowKind::Insert, vec![None; NAMES.len()]);
        for (kind, row) in records {
            result = if self.removes && *kind == RowKind::Delete { *kind } else { RowKind::Insert };
            for at in 0..NAMES.len() {
                state[at] = match kind.is_retraction() {
                    _ if at == 0 || result == RowKind::Delete => row[at],
                    true => self.retract(at, state[at], row[at]),
                    false => self.add(at, state[at], row[at]),
                };
            }
        }
        (result, state)
    }

    fn update(&self, records: &[(RowKind, Row)]) -> (RowKind, Row) {
        let groups = if self.has_groups { &GROUPS[..] } else { &[] };
        let (first_kind, first) = &records[0];
        let mut state =
            if first_kind.is_retraction() { first.clone() } else { vec![None; NAMES.len()] };
        let mut removed = false;
        for (kind, row) in records {
            let retracts = kind.is_retraction();
            let mut decides = self.removes;
            for (index, (ordering, protected)) in groups.iter().enumerate() {
                let key = |row: &Row| Vec::from_iter(ordering.iter().map(|&at| row[at]));
                let is_present = key(row).iter().any(Option::is_some);
                let is_newest = is_present && key(row) >= key(&state);
                decides &= index > 0 || is_newest;
                for &at in ordering.iter().filter(|_| is_newest) {
                    state[at] = row[at];
                }
                for &at in protected.iter().filter(|_| is_present) {
                    state[at] = match (self.functions[at], retracts, is_newest) {
                        (None, _, false) => state[at],
                        (None, true, true) => None,
                        (None, false, true) => row[at],
                        (Some(_), true, _) => self.retract(at, state[at], row[at]),
                        (Some(_), false, true) => self.add(at, state[at], row[at]),
                        (Some(_), false, false) => self.add(at, row[at], state[at]),
                    };
                }
            }
            let resets = decides && *kind == RowKind::Delete;
            if resets || (decides && !retracts) {
                removed = resets;
            }
            for at in 0..NAMES.len() {
                let is_grouped = groups.iter().any(|(a, b)| a.contains(&at) || b.contains(&at));
                if resets || (!retracts && !is_grouped && row[at].is_some()) {
                    state[at] = row[at];
                }
            }
        }
        let inserted = records.iter().any(|(kind, _)| !kind.is_retraction());
        (if inserted && !removed { RowKind::Insert } else { RowKind::Delete }, state)
    }
}

#[test]
fn any_projection_of_any_history_matches_the_model() {
    for seed in 0..200 {
        let random = &mut StdRng::seed_from_u64(seed);
        let model = Model::random(random);
        // The columns of one set are null together, and those of set 0 never.
        let sets = NAMES.map(|_| *[0, 0, 0, 1, 2, 3].choose(random).unwrap());
        let mut group = |key| -> Vec<(RowKind, Row)> {
            let count = random.random_range(1..6);
            let record = |_| {
                let kind = RowKind::from_byte(*[0, 0, 1, 2, 3].choose(random).unwrap()).unwrap();
                let is_null = [0.0, 0.4, 0.4, 0.4].map(|share| random.random_bool(share));
                let value = |at: usize| (!is_null[sets[at]]).then(|| random.random_range(0..4));
                (kind, [Some(key)].into_iter().chain((1..NAMES.len()).map(value)).collect())
            };
            (0..count).map(record).collect()
        };
        let groups: Vec<_> = (0..20).map(&mut group).collect();
        let pass_single = random.random();
        let mut wanted = Vec::from_iter(0..NAMES.len());
        wanted.shuffle(random);
        wanted.truncate(random.random_range(0..=NAMES.len()));

        let project = |(kind, row): &(RowKind, Row), columns: &[usize]| -> Record {
            (*kind, columns.iter().map(|&at| json!(row[at])).collect())
        };
        let expected = groups.iter().map(|records| match &records[..] {
            [only] if pass_single => project(only, &wanted),
            _ if model.is_partial => project(&model.update(records), &wanted),
            _ => project(&model.aggregate(records), &wanted),
        });
        let whole = Vec::from_iter(0..NAMES.len());
        let input: Vec<Vec<_>> =
            groups.iter().map(|g| g.iter().map(|r| project(r, &whole)).collect()).collect();
        let folded =
            Table::new(COLUMNS, &model.options()).fold_columns(&wanted, &input, pass_single);
        assert_eq!(folded.unwrap(), Vec::from_iter(expected), "seed {seed}: {}", model.options());
    }
}
