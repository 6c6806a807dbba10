//! A tokio runtime that may be dropped from async code, where a plain one would panic.

use tokio::runtime::{Builder, Handle, Runtime};

use crate::error::Result;

pub struct OwnRuntime {
    pub handle: Handle,
    runtime: Option<Runtime>,
}

impl OwnRuntime {
    pub fn start(builder: &mut Builder) -> Result<Self> {
        let runtime = builder.enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
