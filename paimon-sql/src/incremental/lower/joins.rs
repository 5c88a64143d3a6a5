//! Brings every join down to inner joins, and those that keep or choose left rows.

use std::sync::Arc;

use datafusion::common::{NullEquality, ScalarValue};
use datafusion::functions_aggregate::count::count;
use datafusion::logical_expr::{self as logical, JoinType, ident, lit};

use super::{Lowering, Rows, obstacle, translated};
use crate::error::Result;
use crate::incremental::node::{Aggregate, Join, Node, Op, Rule};

impl Lowering<'_> {
    pub(super) fn join(&mut self, plan: &logical::Join) -> Result<Rows> {
        let (mut left, mut right) = (self.lower(&plan.left)?, self.lower(&plan.right)?);
        let (mut left_keys, mut right_keys) = (Vec::new(), Vec::new());
        for (left_key, right_key) in &plan.on {
            left_keys.push(left.translated(left_key, plan.left.schema())?);
            right_keys.push(right.translated(right_key, plan.right.schema())?);
        }
        let left_keys = self.as_columns(&mut left, left_keys)?;
        let on = left_keys.into_iter().zip(self.as_columns(&mut right, right_keys)?).collect();
        let (both, mut filter) = ([&left.names[..], &right.names].concat(), None);
        if let Some(condition) = &plan.filter {
            let schema = plan.left.schema().join(plan.right.schema())?;
            self.check_steady(filter.insert(translated(condition, &schema, &both)?))?;
        }
        let (kind, nulls, mark) = (plan.join_type, plan.null_equality, self.name("exists"));
        let mut join = Join { kind, on, filter, nulls, mark };
        use JoinType::*;
        if matches!(kind, Right | RightSemi | RightAnti | RightMark) {
            (join, left, right) = (join.turned(kind.swap()), right, left);
        }
        let names = match join.kind {
            LeftSemi | LeftAnti => left.names,
            LeftMark => [left.names, vec![join.mark.clone()]].concat(),
            _ => both,
        };
        let inputs = [left.node, right.node];
        let node = match join.kind {
            _ if plan.null_aware => self.not_in(join, inputs)?,
            Full => self.full_join(join, inputs)?,
            _ => self.node(Op::Join(join), inputs.into())?,
        };
        Ok(Rows { node, names })
    }

    /// A left join, and the right rows that have no match.
    fn full_join(&mut self, join: Join, [left, right]: [Arc<Node>; 2]) -> Result<Arc<Node>> {
        let unmatched = Op::Join(join.clone().turned(JoinType::LeftAnti));
        let unmatched = self.node(unmatched, vec![right.clone(), left.clone()])?;
        let mut values = Vec::new();
        for field in left.schema.fields() {
            values.push(lit(ScalarValue::try_new_null(field.data_type())?).alias(field.name()));
        }
        values.extend(right.names().into_iter().map(ident));
        let padded = self.node(Op::Project(values), vec![unmatched])?;
        let kept = self.node(Op::Join(Join { kind: JoinType::Left, ..join }), vec![left, right])?;
        self.node(Op::Union, vec![kept, padded])
    }

    /// The rows with no match, as far as the list is empty or neither it nor they have a null.
    fn not_in(&mut self, join: Join, [left, right]: [Arc<Node>; 2]) -> Result<Arc<Node>> {
        let ([(value, listed)], None, JoinType::LeftAnti) = (&join.on[..], &join.filter, join.kind)
        else {
            return Err(obstacle("this form of NOT IN"));
        };
        let [rows, known, is_empty, is_known] =
            ["rows", "known", "is_empty", "is_known"].map(|like| self.name(like));
        let calls = [count(lit(1_i64)).alias(&rows), count(ident(listed)).alias(&known)];
        let counts =
            Aggregate { groups: Vec::new(), calls: calls.map(|it| (it, Rule::Count)).into() };
        let counts = self.node(Op::Aggregate(counts), vec![right.clone()])?;
        let facts = vec![
            ident(&rows).eq(lit(0_i64)).alias(&is_empty),
            ident(&rows).eq(ident(known)).alias(&is_known),
        ];
        let facts = self.node(Op::Project(facts), vec![counts])?;
        let decided = Join {
            kind: JoinType::LeftSemi,
            on: Vec::new(),
            filter: Some(ident(is_empty).or(ident(is_known).and(ident(value).is_not_null()))),
            nulls: NullEquality::NullEqualsNothing,
            mark: String::new(),
        };
        let unmatched = self.node(Op::Join(join), vec![left, right])?;
        self.node(Op::Join(decided), vec![unmatched, facts])
    }
}

impl Join {
    /// For the same inputs the other way round.
    fn turned(self, kind: JoinType) -> Self {
        Self { kind, on: self.on.into_iter().map(|(left, right)| (right, left)).collect(), ..self }
    }
}
