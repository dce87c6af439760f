//! WASI that grants nothing.
//!
//! Stock toolchains import WASI whether or not a policy uses it. Each function is linked to a stub
//! that answers from its type alone: clocks stand at zero, random bytes are zeros, lists are empty,
//! output is discarded, and whatever else can fail does. No stub reaches the operating system.

use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, Linker, ResourceDynamic, ResourceType, Type, Val};
use wasmtime::{StoreContextMut, bail, format_err};

use super::PolicyError;
use super::error::{describe, one_line};
use super::limits::Meter;

/// What one stub call costs, and each value that it takes or gives.
const FUEL_PER_CALL: u64 = 1000;
const FUEL_PER_VALUE: u64 = 50;
/// Charged for each handle made and never refunded, so that leaked handles retire the instance.
const BYTES_PER_HANDLE: usize = 64;
const WRITE_PERMIT_BYTES: u64 = 4096;
const MAX_RANDOM_BYTES: u64 = 1 << 16;
/// No handle refers to anything, so all share one type.
const HANDLE: u32 = 0;

type Context<'a> = StoreContextMut<'a, Meter>;

/// Links all that `component` imports from WASI, and refuses any other import.
pub(super) fn stubs_for(component: &Component) -> Result<Linker<Meter>, PolicyError> {
    let engine = component.engine();
    let invalid = |error| PolicyError::Invalid(describe(&error));
    let mut linker = Linker::new(engine);
    for (name, import) in component.component_type().imports(engine) {
        let interface = match import.ty {
            ComponentItem::ComponentInstance(interface) if name.starts_with("wasi:") => interface,
            _ => return Err(PolicyError::ForbiddenImport(one_line(name))),
        };
        let mut stubs = linker.instance(name).map_err(invalid)?;
        for (item, export) in interface.exports(engine) {
            match export.ty {
                ComponentItem::ComponentFunc(_) => {
                    let stub = Stub::choose(name, item);
                    stubs.func_new(item, move |store, ty, params, results| {
                        stub.call(store, &ty, params, results)
                    })
                }
                ComponentItem::Resource(_) => {
                    stubs.resource(item, ResourceType::host_dynamic(HANDLE), |_, _| Ok(()))
                }
                _ => Ok(()),
            }
            .map_err(invalid)?;
        }
    }
    Ok(linker)
}

#[derive(Clone, Copy, PartialEq)]
enum Stub {
    /// Returns zeros, and an error where it can.
    Deny,
    /// Returns zeros, and succeeds.
    Discard,
    PermitWrite,
    RandomBytes,
    /// Finds the first of the things polled to be ready, so that no wait lasts.
    Poll,
    Ready,
    Exit,
}

impl Stub {
    fn choose(interface: &str, func: &str) -> Self {
        match func {
            "[method]output-stream.check-write" => Self::PermitWrite,
            "get-random-bytes" | "get-insecure-random-bytes" => Self::RandomBytes,
            "poll" => Self::Poll,
            "[method]pollable.ready" => Self::Ready,
            _ if func.starts_with("[method]output-stream.") => Self::Discard,
            _ if interface.starts_with("wasi:cli/exit") => Self::Exit,
            _ => Self::Deny,
        }
    }

    fn call(
        self,
        mut store: Context,
        ty: &ComponentFunc,
        params: &[Val],
        results: &mut [Val],
    ) -> wasmtime::Result<()> {
        store.data_mut().burn(FUEL_PER_CALL)?;
        consume(&mut store, params)?;
        if self == Self::Exit {
            bail!("it exited");
        }
        for (result, ty) in results.iter_mut().zip(ty.results()) {
            *result = match (self, params) {
                (Self::PermitWrite, _) => {
                    Val::Result(Ok(Some(Box::new(Val::U64(WRITE_PERMIT_BYTES)))))
                }
                (Self::RandomBytes, &[Val::U64(count)]) => {
                    let count = count.min(MAX_RANDOM_BYTES);
                    store.data_mut().burn(count * FUEL_PER_VALUE)?;
                    Val::List(vec![Val::U8(0); count as usize])
                }
                (Self::Poll, _) => Val::List(vec![Val::U32(0)]),
                (Self::Ready, _) => Val::Bool(true),
                _ => self.zero(&mut store, &ty)?,
            };
        }
        Ok(())
    }

    fn zero(self, store: &mut Context, ty: &Type) -> wasmtime::Result<Val> {
        store.data_mut().burn(FUEL_PER_VALUE)?;
        let mut payload =
            |ty: Option<Type>| ty.map(|ty| self.zero(store, &ty).map(Box::new)).transpose();
        let no_case = || format_err!("a WASI type has no cases");
        Ok(match ty {
            Type::Bool => Val::Bool(false),
            Type::U8 => Val::U8(0),
            Type::U16 => Val::U16(0),
            Type::U32 => Val::U32(0),
            Type::U64 => Val::U64(0),
            Type::S64 => Val::S64(0),
            Type::String => Val::String(String::new()),
            Type::List(_) => Val::List(Vec::new()),
            Type::Option(_) => Val::Option(None),
            Type::Flags(_) => Val::Flags(Vec::new()),
            Type::Result(result) if self == Self::Discard => Val::Result(Ok(payload(result.ok())?)),
            Type::Result(result) => Val::Result(Err(payload(result.err())?)),
            Type::Enum(cases) => Val::Enum(cases.names().next().ok_or_else(no_case)?.into()),
            // The last case of a stream's error is `closed`, which reads as the end of input.
            Type::Variant(variant) => {
                let case = variant.cases().last().ok_or_else(no_case)?;
                Val::Variant(case.name.into(), payload(case.ty)?)
            }
            Type::Tuple(tuple) => Val::Tuple(
                tuple
                    .types()
                    .map(|ty| self.zero(store, &ty))
                    .collect::<Result<_, _>>()?,
            ),
            Type::Record(record) => {
                let fields = record
                    .fields()
                    .map(|field| Ok((field.name.into(), self.zero(store, &field.ty)?)));
                Val::Record(fields.collect::<wasmtime::Result<_>>()?)
            }
            Type::Own(_) => {
                store.data_mut().allocate(BYTES_PER_HANDLE)?;
                Val::Resource(ResourceDynamic::new_own(0, HANDLE).try_into_resource_any(store)?)
            }
            _ => bail!("it called a WASI function that the sandbox cannot answer"),
        })
    }
}

/// Charges for a stub's arguments, and lets go of their handles, as wasmtime requires of a callee.
fn consume(store: &mut Context, values: &[Val]) -> wasmtime::Result<()> {
    store
        .data_mut()
        .burn(values.len() as u64 * FUEL_PER_VALUE)?;
    for value in values {
        match value {
            Val::Resource(handle) => {
                handle.try_into_resource_dynamic(&mut *store)?;
            }
            Val::List(items) => consume(store, items)?,
            Val::String(text) => store.data_mut().burn(text.len() as u64)?,
            _ => {}
        }
    }
    Ok(())
}
