//! Python's arguments as a request. They are read directly, because JSON would take as long as a recommendation.

use forage::{Boost, Policy, RecommendationId, Request};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

/// A user's or an item's id. A number is taken as its text.
pub fn id(value: &Bound<PyAny>) -> PyResult<String> {
    if let Ok(text) = value.cast::<PyString>() {
        return text.extract();
    }
    // pandas makes floats of a column of whole numbers that has a gap.
    let float = || value.extract::<f64>().ok().filter(|number| number.is_finite()).map(|number| number.to_string());
    (value.extract::<i128>().ok().map(|whole| whole.to_string()).or_else(float))
        .ok_or_else(|| PyTypeError::new_err(format!("an id must be a string or a number, not {value:?}")))
}

pub fn ids(values: &Bound<PyAny>) -> PyResult<Vec<String>> {
    if values.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(format!("expected a list of ids, such as [{values:?}]")));
    }
    let values = if values.hasattr("to_pylist")? { values.call_method0("to_pylist")? } else { values.clone() };
    values.try_iter()?.map(|value| id(&value?)).collect()
}

/// Nothing is tracked unless asked for, since what a notebook looks at was shown to no user.
pub fn request(rules: &Bound<PyDict>) -> PyResult<Request> {
    let mut request = Request { track: false, ..Request::default() };
    for (name, value) in rules.iter().filter(|(_, value)| !value.is_none()) {
        let name = name.extract::<&str>()?;
        set(&mut request, name, &value).map_err(|error| {
            let py = rules.py();
            PyErr::from_type(error.get_type(py), format!("{name}: {}", error.value(py)))
        })?;
    }
    Ok(request)
}

fn set(request: &mut Request, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
    match name {
        "user" => request.user = Some(id(value)?),
        "session" => request.session = Some(id(value)?),
        "history" => request.history = ids(value)?,
        "n" => request.n = count(value)?,
        "candidates" => request.candidates = Some(ids(value)?),
        "exclude" => request.exclude = ids(value)?,
        "filter" => request.filter = value.extract()?,
        "filter_values" => {
            let json = value.py().import("forage._options")?.call_method1("to_json", (value,))?;
            request.filter_values = serde_json::from_str(json.extract()?).map_err(|error| value_error(&error))?;
        }
        "boost" => {
            let boost = |(filter, factor): (Bound<PyAny>, Bound<PyAny>)| {
                Ok(Boost { filter: filter.extract()?, factor: factor.extract()? })
            };
            request.boost = value.cast::<PyDict>()?.iter().map(boost).collect::<PyResult<_>>()?;
        }
        "limit_per" => request.limit_per = value.extract()?,
        "after" => request.after = Some(RecommendationId(value.extract()?)),
        "placement" => request.placement = value.extract()?,
        "policy" => {
            let unknown = |_| value_error(&format!("expected one of {}", Policy::NAMES.join(", ")));
            request.policy = Some(value.extract::<&str>()?.parse().map_err(unknown)?);
        }
        "explore" => request.explore = value.extract()?,
        "repeats" => request.repeats = value.extract()?,
        "track" => request.track = value.extract()?,
        _ => return Err(PyTypeError::new_err("unexpected keyword argument")),
    }
    Ok(())
}

fn count(value: &Bound<PyAny>) -> PyResult<usize> {
    let count = usize::try_from(value.extract::<i64>()?).ok().filter(|&count| count > 0);
    count.ok_or_else(|| value_error(&format!("must be 1 or more, not {value}")))
}

fn value_error(problem: &dyn ToString) -> PyErr {
    PyValueError::new_err(problem.to_string())
}
