//! Parses computed columns and watermarks, whose expressions are stored as text.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, visit_expressions};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::dialect::FlinkDialect;
use super::hints::Hints;
use super::words::Words;
use super::{Grammar, for_grammar, limits};
use crate::computed::{Column, Watermark};
use crate::error::{Failure, Result};
use crate::show::quoted;
use crate::views::spelling;

pub(crate) fn stored_expression(text: &str) -> Result<Expr> {
    let tokens = Tokenizer::new(&FlinkDialect, text).tokenize_with_location();
    let tokens = tokens.map_err(|error| Failure::invalid(error.message))?;
    // Their places are not in the script.
    let tokens = tokens.into_iter().map(|token| TokenWithSpan::wrap(token.token));
    let tokens = Vec::from_iter(tokens.flat_map(for_grammar));
    limits::check_depth(&tokens)?;
    let parser = Parser::new(&FlinkDialect).with_tokens_with_locations(tokens);
    let mut grammar = Grammar { parser, hints: Hints::extract(&[])? };
    let expr = grammar.row_expression()?;
    grammar.parser.expect_token(&Token::EOF)?;
    Ok(expr)
}

impl Grammar {
    /// What follows `name AS`.
    pub(super) fn computed_column(&mut self, name: String) -> Result<Column> {
        Ok(Column::computed(name, self.expression_text()?, self.parser.comment()?))
    }

    /// What follows `WATERMARK FOR`.
    pub(super) fn watermark(&mut self) -> Result<Watermark> {
        let column = self.parser.identifier()?;
        self.parser.expect_words("AS")?;
        Ok(Watermark::new(column, self.expression_text()?))
    }

    fn row_expression(&mut self) -> Result<Expr> {
        let expr = self.expr()?;
        let find_subquery = |part: &Expr| match part {
            Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        };
        match visit_expressions(&expr, find_subquery).is_break() {
            true => Err(Failure::invalid("a computed column or a watermark has no subquery")),
            false => Ok(expr),
        }
    }

    /// With the names of columns in quotes, since Flink reserves more words.
    fn expression_text(&mut self) -> Result<String> {
        let (start, mut names) = (self.parser.index(), Vec::new());
        let _ = visit_expressions(&self.row_expression()?, |part| {
            match part {
                Expr::Identifier(name) => names.push(name.span),
                Expr::CompoundIdentifier(parts) => names.extend(parts.iter().map(|it| it.span)),
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
        let mut text = String::new();
        for token in (start..self.parser.index()).map(|index| self.parser.token_at(index)) {
            match &token.token {
                Token::Whitespace(_) if text.ends_with(' ') => {}
                Token::Whitespace(_) => text.push(' '),
                Token::Word(word) if names.contains(&token.span) => text += &quoted(&word.value),
                other => text += &spelling(other),
            }
        }
        Ok(text.trim().to_owned())
    }
}
