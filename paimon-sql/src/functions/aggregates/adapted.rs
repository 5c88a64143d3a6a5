//! An aggregate of DataFusion's under another name, with its values converted on the way in and out.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Schema};
use datafusion::common::{ScalarValue, plan_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, ReversedUDAF,
    Signature, Volatility,
};
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};

use super::frame::Recomputed;
use super::recipes::{Recipe, Types, empty};
use crate::functions::scalar::shown_type;

#[derive(Debug)]
pub(super) struct Adapted {
    name: &'static str,
    recipe: &'static Recipe,
    stock: Arc<AggregateUDF>,
    signature: Signature,
}

impl Adapted {
    pub(super) fn function(name: &'static str, recipe: &'static Recipe) -> AggregateUDF {
        let signature = Signature::user_defined(Volatility::Immutable);
        AggregateUDF::new_from_impl(Self { name, recipe, stock: (recipe.stock)(), signature })
    }

    fn types(&self, given: &[DataType]) -> Result<Types> {
        let types = match given.split_first() {
            Some((first, rest))
                if rest.len() == self.recipe.texts && rest.iter().all(DataType::is_string) =>
            {
                (self.recipe.types)(match first {
                    DataType::Dictionary(_, values) => values,
                    other => other,
                })
            }
            _ => None,
        };
        types.ok_or_else(|| {
            let shown = Vec::from_iter(given.iter().map(shown_type)).join(", ");
            plan_datafusion_err!("{} does not take ({shown})", self.name.to_uppercase())
        })
    }

    /// The stock function's arguments and result.
    fn stock_fields(&self, given: &[FieldRef]) -> Result<(Vec<FieldRef>, FieldRef, Types)> {
        let types = self.types(&Vec::from_iter(given.iter().map(|it| it.data_type().clone())))?;
        let field = |data_type: &DataType| Arc::new(Field::new(self.name, data_type.clone(), true));
        let arguments = [field(&types.fed)].into_iter().chain(given.iter().skip(1).cloned());
        Ok((arguments.collect(), field(&types.computed), types))
    }

    fn prepare(&self, call: &AccumulatorArgs) -> Result<(StockCall, Types)> {
        let (fields, result, types) = self.stock_fields(call.expr_fields)?;
        let call = StockCall {
            function: self.stock.clone(),
            fields,
            result,
            schema: call.schema.clone(),
            order: call.order_bys.to_vec(),
            name: call.name.to_owned(),
            is_distinct: call.is_distinct || self.recipe.is_distinct,
            arguments: call.exprs.to_vec(),
        };
        Ok((call, types))
    }

    fn converting<A>(&self, inner: A, types: Types) -> Box<Converting<A>> {
        Box::new(Converting { inner, types, recipe: self.recipe })
    }
}

/// What it takes to make the stock function's accumulators.
#[derive(Debug)]
pub(super) struct StockCall {
    function: Arc<AggregateUDF>,
    fields: Vec<FieldRef>,
    result: FieldRef,
    schema: Schema,
    order: Vec<PhysicalSortExpr>,
    name: String,
    is_distinct: bool,
    arguments: Vec<Arc<dyn PhysicalExpr>>,
}

impl StockCall {
    fn borrowed(&self) -> AccumulatorArgs<'_> {
        AccumulatorArgs {
            return_field: self.result.clone(),
            schema: &self.schema,
            ignore_nulls: true,
            order_bys: &self.order,
            is_reversed: false,
            name: &self.name,
            is_distinct: self.is_distinct,
            exprs: &self.arguments,
            expr_fields: &self.fields,
        }
    }

    pub(super) fn accumulator(&self) -> Result<Box<dyn Accumulator>> {
        self.function.accumulator(self.borrowed())
    }
}

impl AggregateUDFImpl for Adapted {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    /// DataFusion would bury an error of this method in its own words.
    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let mut taken = given.to_vec();
        if let Ok(types) = self.types(given) {
            taken[0] = types.taken;
        }
        Ok(taken)
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(self.types(given)?.result)
    }

    fn default_value(&self, result: &DataType) -> Result<ScalarValue> {
        match result {
            DataType::List(_) | DataType::Map(..) => {
                ScalarValue::try_from_array(&empty(result)?, 0)
            }
            _ => self.stock.default_value(result),
        }
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let (fields, return_field, _) = self.stock_fields(call.input_fields)?;
        let is_distinct = call.is_distinct || self.recipe.is_distinct;
        let call = StateFieldsArgs { input_fields: &fields, return_field, is_distinct, ..call };
        self.stock.state_fields(call)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let (call, types) = self.prepare(&call)?;
        Ok(self.converting(call.accumulator()?, types))
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let (call, types) = self.prepare(&call)?;
        let inner: Box<dyn Accumulator> =
            match self.stock.create_sliding_accumulator(call.borrowed()) {
                // Taking a float out of a sum does not undo its rounding, nor a NaN.
                Ok(stock) if stock.supports_retract_batch() && !types.fed.is_floating() => stock,
                _ => Box::new(Recomputed::new(call)),
            };
        Ok(self.converting(inner, types))
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        let prepared = self.prepare(&call);
        prepared.is_ok_and(|(call, _)| self.stock.groups_accumulator_supported(call.borrowed()))
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let (call, types) = self.prepare(&call)?;
        Ok(self.converting(self.stock.create_groups_accumulator(call.borrowed())?, types))
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        match self.stock.inner().reverse_expr() {
            ReversedUDAF::Identical => ReversedUDAF::Identical,
            _ => ReversedUDAF::NotSupported,
        }
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        match self.stock.order_sensitivity() {
            AggregateOrderSensitivity::Insensitive => AggregateOrderSensitivity::Insensitive,
            _ => AggregateOrderSensitivity::HardRequirement,
        }
    }
}

impl PartialEq for Adapted {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Adapted {}

impl Hash for Adapted {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Debug)]
struct Converting<A> {
    inner: A,
    types: Types,
    recipe: &'static Recipe,
}

impl<A> Converting<A> {
    fn fed(&self, values: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let mut values = values.to_vec();
        if let Some(first) = values.first_mut() {
            *first = (self.recipe.feed)(first, &self.types.fed)?;
        }
        Ok(values)
    }
}

impl Accumulator for Converting<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.update_batch(&self.fed(values)?)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.retract_batch(&self.fed(values)?)
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let value = match self.inner.evaluate()? {
            ScalarValue::Float64(square) if self.recipe.takes_root => square.map(f64::sqrt).into(),
            value => value,
        };
        // A window asks once for each row, which is too often to go through an array.
        if !value.is_null() && self.types.computed == self.types.result {
            return Ok(value);
        }
        let finished = (self.recipe.finish)(&value.to_array()?, &self.types.result)?;
        ScalarValue::try_from_array(&finished, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}

impl GroupsAccumulator for Converting<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.inner.update_batch(&self.fed(values)?, groups, filter, count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        self.inner.convert_to_state(&self.fed(values)?, filter)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let mut values = self.inner.evaluate(emit_to)?;
        if self.recipe.takes_root {
            values =
                Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::sqrt));
        }
        (self.recipe.finish)(&values, &self.types.result)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.inner.state(emit_to)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.inner.merge_batch(states, groups, count)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}
