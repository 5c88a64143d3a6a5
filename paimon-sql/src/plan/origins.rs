//! Spark's hidden columns, such as `__paimon_file_path`, which the system table `$origins` has.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    ExceptSelectItem, Expr, Ident, ObjectNamePart, Query, Select, SelectItem, TableAlias,
    TableFactor, VisitMut, VisitorMut, visit_expressions,
};

const HIDDEN: [&str; 4] =
    ["__paimon_file_path", "__paimon_row_index", "__paimon_bucket", "__paimon_partition"];

/// Makes each `SELECT` of one table that names such a column read `$origins`. `*` leaves them out.
pub(super) fn reveal(query: &mut Query) {
    let _ = query.visit(&mut Revealer(Vec::new()));
}

/// The names that a `WITH` defines.
struct Revealer(Vec<String>);

impl VisitorMut for Revealer {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let defined = query.with.iter().flat_map(|with| &with.cte_tables);
        self.0.extend(defined.map(|table| table.alias.name.value.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let is_hidden = |name: &Ident| HIDDEN.contains(&name.value.as_str());
        let mention = visit_expressions(select, |expr| match expr {
            Expr::Identifier(name) if is_hidden(name) => ControlFlow::Break(()),
            Expr::CompoundIdentifier(names) if names.iter().any(is_hidden) => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        });
        if let [from] = &mut select.from[..]
            && mention.is_break()
            && from.joins.is_empty()
            && let TableFactor::Table { name, alias, args: None, .. } = &mut from.relation
            && let Some(ObjectNamePart::Identifier(table)) = name.0.last_mut()
            && matches!(table.quote_style, None | Some('`' | '"'))
            && !table.value.contains('$')
            && !self.0.contains(&table.value)
        {
            alias.get_or_insert(TableAlias {
                explicit: true,
                name: table.clone(),
                columns: Vec::new(),
                at: None,
            });
            table.value += "$origins";
            select.projection.iter_mut().for_each(hide);
        }
        ControlFlow::Continue(())
    }
}

fn hide(item: &mut SelectItem) {
    let (SelectItem::Wildcard(star) | SelectItem::QualifiedWildcard(_, star)) = item else {
        return;
    };
    let [first, others @ ..] = HIDDEN.map(Ident::new);
    let mut additional_elements = Vec::from(others);
    if let Some(own) = star.opt_except.take() {
        additional_elements.extend([own.first_element].into_iter().chain(own.additional_elements));
    }
    star.opt_except = Some(ExceptSelectItem { first_element: first, additional_elements });
}
