//! Python's keyword arguments as a request. They become JSON values and not JSON text, which would take as long to
//! write and read as the recommendation takes.

use forage::Request;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyMapping, PyString};
use serde_json::{Map, Value, json};

/// No request nests deeper, and a list that holds itself would never end.
const MAX_DEPTH: usize = 32;
/// The methods that make plain data of Arrow's columns, of NumPy's arrays and numbers, and of dates.
const CONVERSIONS: [&str; 3] = ["to_pylist", "tolist", "isoformat"];

/// Plain data, with arrays, columns and other iterables as lists, NumPy's numbers as numbers, and dates as text.
pub fn to_value(value: &Bound<PyAny>) -> PyResult<Value> {
    nested_value(value, 0)
}

fn nested_value(value: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let inner = |inner: &Bound<PyAny>| nested_value(inner, depth + 1);
    if depth > MAX_DEPTH {
        Err(PyValueError::new_err(format!("it nests more than {MAX_DEPTH} deep")))
    } else if value.is_none() {
        Ok(Value::Null)
    } else if let Ok(text) = value.cast::<PyString>() {
        Ok(text.to_cow()?.into())
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Ok(flag.is_true().into())
    } else if value.is_instance_of::<pyo3::types::PyInt>() {
        // An id may be a number of any size, such as a UUID's.
        value.extract::<i64>().map(Value::from).or_else(|_| Ok(value.str()?.to_cow()?.into()))
    } else if let Ok(number) = value.cast::<pyo3::types::PyFloat>() {
        let finite = serde_json::Number::from_f64(number.value()).map(Value::Number);
        finite.ok_or_else(|| PyTypeError::new_err(format!("an id must be a string or a finite number, not {value}")))
    } else if let Ok(mapping) = value.cast::<PyMapping>() {
        let entry = |entry: Bound<PyAny>| Ok((entry.get_item(0)?.str()?.to_string(), inner(&entry.get_item(1)?)?));
        mapping.items()?.iter().map(entry).collect::<PyResult<Map<_, _>>>().map(Value::Object)
    } else if let Some(method) = CONVERSIONS.into_iter().find(|name| value.hasattr(name).unwrap_or(false)) {
        inner(&value.call_method0(method)?)
    } else if let Ok(entries) = value.try_iter() {
        entries.map(|entry| inner(&entry?)).collect()
    } else {
        let unfit = |_| PyTypeError::new_err(format!("{value:?} is not a string, a number, a list or a dict"));
        value.extract::<f64>().map(Value::from).map_err(unfit)
    }
}

/// A user's or an item's id. A number is taken as its text.
pub fn id(value: &Bound<PyAny>) -> PyResult<String> {
    let id = forage_data::id_from_json(&to_value(value)?).ok().flatten();
    id.ok_or_else(|| PyTypeError::new_err(format!("an id must be a string or a number, not {value:?}")))
}

pub fn ids(values: &Bound<PyAny>) -> PyResult<Vec<String>> {
    if values.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(format!("expected a list of ids, such as [{values:?}]")));
    }
    let values = if values.hasattr("to_pylist")? { values.call_method0("to_pylist")? } else { values.clone() };
    values.try_iter()?.map(|value| id(&value?)).collect()
}

/// Keyword arguments as the fields of a request over HTTP.
pub fn fields(rules: &Bound<PyDict>) -> PyResult<Map<String, Value>> {
    let mut fields = Map::new();
    for (name, value) in rules.iter().filter(|(_, value)| !value.is_none()) {
        let (name, py) = (name.extract::<String>()?, rules.py());
        let named = |error: PyErr| PyErr::from_type(error.get_type(py), format!("{name}: {}", error.value(py)));
        let value = match to_value(&value).map_err(named)? {
            // Python gives boosts, quotas and pins as dicts.
            Value::Object(boosts) if name == "boost" => {
                boosts.into_iter().map(|(filter, factor)| json!({"filter": filter, "factor": factor})).collect()
            }
            Value::Object(quotas) if name == "quota" => {
                quotas.into_iter().map(|(filter, least)| json!({"filter": filter, "min": least})).collect()
            }
            Value::Object(pins) if name == "pin" => {
                pins.into_iter().map(|(item, position)| json!({"item": item, "position": position})).collect()
            }
            value => value,
        };
        fields.insert(name, value);
    }
    Ok(fields)
}

/// The same as JSON, for `forage.Client`.
#[pyfunction]
pub fn request_body(rules: &Bound<PyDict>) -> PyResult<String> {
    Ok(Value::Object(fields(rules)?).to_string())
}

pub fn request(rules: &Bound<PyDict>) -> PyResult<Request> {
    let mut fields = fields(rules)?;
    // Nothing is tracked unless asked for, since what a notebook looks at was shown to no user.
    fields.entry("track").or_insert(false.into());
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
        let (name, problem) = (error.path(), error.inner().to_string());
        if problem.starts_with("unknown field") {
            PyTypeError::new_err(format!("{name}: unexpected keyword argument"))
        } else if problem.starts_with("invalid type") {
            PyTypeError::new_err(format!("{name}: {problem}"))
        } else {
            PyValueError::new_err(format!("{name}: {problem}"))
        }
    })
}
