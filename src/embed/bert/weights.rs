//! Tensors from a safetensors file.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// A matrix of int8 rows, each with its own scale.
#[derive(Default)]
pub struct Quantised {
    pub values: Vec<i8>,
    pub scales: Vec<f32>,
}

impl Quantised {
    pub fn add_row(&self, row: usize, sums: &mut [f32]) {
        let values = &self.values[row * sums.len()..];
        for (sum, &value) in sums.iter_mut().zip(values) {
            *sum += f32::from(value) * self.scales[row];
        }
    }

    /// Adds a row, scaled so that its largest value is ±127.
    pub fn push_row(&mut self, row: &[f32]) {
        let scale = row.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs())) / 127.0;
        self.values.extend(row.iter().map(|value| (value / scale).round() as i8));
        self.scales.push(scale);
    }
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
