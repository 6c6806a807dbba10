//! Tensors from a safetensors file.

use std::ops::Range;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;

/// A matrix of int8 rows, each with its own scale.
#[derive(Default)]
pub struct Quantised {
    pub values: Vec<i8>,
    pub scales: Vec<f32>,
}

impl Quantised {
    pub fn add_row(&self, row: usize, sums: &mut [f32]) {
        let (values, scale) = (&self.values[row * sums.len()..], self.scales[row]);
        for (sum, &value) in sums.iter_mut().zip(values) {
            *sum += f32::from(value) * scale;
        }
    }

    /// Adds a row, scaled so that its largest value is ±127.
    pub fn push_row(&mut self, row: &[f32]) {
        let scale = row.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs())) / 127.0;
        self.values.extend(row.iter().map(|value| (value / scale).round() as i8));
        self.scales.push(scale);
    }
}

/// A linear layer, with a row for each output.
#[derive(Default)]
pub struct Dense {
    pub matrix: Quantised,
    pub bias: Vec<f32>,
    pub inputs: usize,
}

impl Dense {
    /// These outputs of each of `layers`, as one layer.
    pub fn stacked(layers: &[Self], outputs: Range<usize>) -> Self {
        let mut stacked = Self::default();
        for Self { matrix, bias, inputs } in layers {
            stacked.matrix.values.extend(&matrix.values[outputs.start * inputs..outputs.end * inputs]);
            stacked.matrix.scales.extend(&matrix.scales[outputs.clone()]);
            stacked.bias.extend(&bias[outputs.clone()]);
            stacked.inputs = *inputs;
        }
        stacked
    }

    /// What these inputs add to each output. The bias goes with the first input.
    pub fn share(&self, inputs: Range<usize>) -> Self {
        let rows: Vec<_> = self.matrix.values.chunks_exact(self.inputs).map(|row| &row[inputs.clone()]).collect();
        let bias = if inputs.start == 0 { self.bias.clone() } else { vec![0.0; self.bias.len()] };
        Self {
            matrix: Quantised { values: rows.concat(), scales: self.matrix.scales.clone() },
            bias,
            inputs: inputs.len(),
        }
    }
}

/// An entry of the file's metadata, which holds JSON.
pub fn metadata<T: DeserializeOwned>(safetensors: &[u8], key: &str) -> Option<T> {
    let (_, header) = SafeTensors::read_metadata(safetensors).ok()?;
    serde_json::from_str(header.metadata().as_ref()?.get(key)?).ok()
}

pub struct Weights<'a>(SafeTensors<'a>);

impl<'a> Weights<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        SafeTensors::deserialize(bytes).map(Self).map_err(|error| format!("model.safetensors: {error}"))
    }

    fn tensor(&self, name: &str) -> Result<TensorView<'a>, String> {
        self.0.tensor(name).map_err(|_| format!("model.safetensors has no tensor {name}"))
    }

    pub fn floats(&self, name: &str, length: usize) -> Result<Vec<f32>, String> {
        let tensor = self.tensor(name)?;
        if tensor.dtype() != Dtype::F32 || tensor.data().len() != length * size_of::<f32>() {
            return Err(format!("tensor {name} is not {length} F32 values"));
        }
        Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    }

    pub fn dense(&self, name: &str, inputs: usize) -> Result<Dense, String> {
        let matrix = self.matrix(&format!("{name}.weight"), inputs)?;
        Ok(Dense { bias: self.floats(&format!("{name}.bias"), matrix.scales.len())?, matrix, inputs })
    }

    pub fn matrix(&self, name: &str, columns: usize) -> Result<Quantised, String> {
        let tensor = self.tensor(name)?;
        let rows = match *tensor.shape() {
            [rows, found] if found == columns && rows > 0 => rows,
            _ => return Err(format!("tensor {name} is not a matrix with {columns} columns")),
        };
        if tensor.dtype() == Dtype::I8 {
            let values = tensor.data().iter().map(|byte| byte.cast_signed()).collect();
            return Ok(Quantised { values, scales: self.floats(&format!("{name}.scale"), rows)? });
        }
        let mut matrix = Quantised::default();
        self.floats(name, rows * columns)?.chunks_exact(columns).for_each(|row| matrix.push_row(row));
        Ok(matrix)
    }
}
