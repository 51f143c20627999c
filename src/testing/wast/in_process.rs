//! Carrying out directives with instances in this process, where every module's world is open.

use std::rc::Rc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasmparser::Parser;
use wast::token::Id;
use wast::{QuoteWat, WastExecute};

use super::component::{invoke, provide};
use super::directive::{self, Attempt, Directive, expect_refusal, no_export};
use super::hosted::{self, Hosted};
use super::outcome::{Outcome, fail, skip};
use super::scope::Scope;
use super::spectest;
use super::values::{self, Observed};
use crate::codegen::Addressing;
use crate::component::{self, Entry, Linked};
use crate::debug::{Lines, Source};
use crate::decode;
use crate::driver::input::Input;
use crate::driver::rewrite;
use crate::ir::{Import, Program, World};
use crate::load::instance::{Extern, InstanceId, MemoryCount, Store, Unlinkable};
use crate::settings::Settings;

#[derive(Clone)]
enum Decoded {
    Module {
        program: Rc<Program>,
        source: Rc<Source>,
    },
    /// It is valid, and is linked when it is instantiated.
    Component(Rc<[u8]>),
}

#[derive(Clone)]
enum Instance {
    InStore(InstanceId),
    Hosted(Rc<Hosted>),
}

impl Instance {
    fn in_store(&self) -> Option<InstanceId> {
        if let Instance::InStore(id) = self { Some(*id) } else { None }
    }
}

pub struct InProcess<'a> {
    settings: &'a Settings,
    addressing: Addressing,
    /// How each module is first rewritten by `opt`, if it is.
    round_trip: Option<rewrite::Options>,
    store: Store,
    definitions: Scope<'a, Decoded>,
    instances: Scope<'a, Instance>,
    /// The instances that are components.
    components: FxHashMap<InstanceId, Linked>,
    /// The instances that modules can import from.
    registered: FxHashMap<&'a str, Outcome<InstanceId>>,
    /// Whether `spectest` has been instantiated, which waits for the first import from it.
    has_spectest: bool,
    /// Whether the instance that the present directive makes will be registered.
    will_register: bool,
    hosted_memories: u64,
}

impl<'a> InProcess<'a> {
    pub fn new(
        settings: &'a Settings,
        addressing: Addressing,
        round_trip: Option<rewrite::Options>,
    ) -> Result<InProcess<'a>> {
        Ok(InProcess {
            settings,
            addressing,
            round_trip,
            store: Store::new(settings.clone())?,
            definitions: Scope::new(),
            instances: Scope::new(),
            components: FxHashMap::default(),
            registered: FxHashMap::default(),
            has_spectest: false,
            will_register: false,
            hosted_memories: 0,
        })
    }

    pub fn run(&mut self, directive: Directive<'a>, will_register: bool) -> Outcome {
        self.will_register = will_register;
        match directive {
            Directive::Module(module) => self.make_latest(module.name(), self.decode(module)),
            Directive::Definition(module) => self.definitions.bind(module.name(), self.decode(module)),
            Directive::Instance { name, definition } => {
                self.make_latest(name, self.definitions.find(definition))
            }
            Directive::Register { name, instance } => {
                let in_store =
                    |instance: Instance| instance.in_store().expect("it was known to be registered");
                let instance = self.instances.find(instance).map(in_store);
                self.registered.insert(name, instance.clone());
                instance.map(drop)
            }
            Directive::Action(WastExecute::Invoke(call), expectation)
                if let Ok(Instance::InStore(instance)) = self.instances.find(call.module)
                    && let Some(linked) = self.components.get(&instance) =>
            {
                invoke(&mut self.store, instance, linked, &call, &expectation)
            }
            Directive::Action(action, expectation) => expectation.judge(self.execute(action)?),
            Directive::Refusal { module, message } => expect_refusal(self.decode(module), message),
            Directive::Unlinkable { module, message } => match self.instantiate_unnamed(module)? {
                Ok(_) => fail(format!("expected \"{message}\", but the module linked")),
                Err(error) if error.is::<Unlinkable>() => Ok(()),
                Err(error) => fail(format!("expected \"{message}\", got {error:#}")),
            },
            Directive::Unsupported => skip("an unsupported directive"),
        }
    }

    /// The memories of the script's own modules.
    pub fn memories_made(&self) -> MemoryCount {
        let mut count = MemoryCount { hosted: self.hosted_memories, ..self.store.memories_made() };
        if self.has_spectest {
            count.based -= spectest::MEMORY_COUNT;
        }
        count
    }

    fn decode(&self, mut module: QuoteWat) -> Outcome<Decoded> {
        let mut binary = directive::encode(&mut module)?;
        if let Some(options) = &self.round_trip {
            binary = rewrite::optimize(&binary, options)?.bytes;
        }
        if Parser::is_component(&binary) {
            component::validate(&binary)?;
            return Ok(Decoded::Component(binary.into()));
        }
        let program = Rc::new(decode::program(&binary, World::Open, self.settings)?);
        Ok(Decoded::Module { program, source: Rc::new(Source::read(&binary)) })
    }

    /// Instantiates `module` as the one that later directives mean when they name none.
    fn make_latest(&mut self, name: Option<Id<'a>>, module: Outcome<Decoded>) -> Outcome {
        // The previous instance goes first, so that the new one can have the fixed address.
        if let Some(Instance::InStore(previous)) = self.instances.take_latest()
            && !self.has_a_name(previous)
        {
            self.release(previous);
        }
        let instance = module.and_then(|module| Ok(self.instantiate(module)??));
        self.instances.bind(name, instance)
    }

    fn release(&mut self, instance: InstanceId) {
        self.store.release(instance);
        self.components.remove(&instance);
    }

    fn has_a_name(&self, instance: InstanceId) -> bool {
        let named = self.instances.named().filter_map(Instance::in_store);
        named.chain(self.registered.values().flatten().copied()).any(|named| named == instance)
    }

    fn instantiate(&mut self, decoded: Decoded) -> Outcome<Attempt<Instance>> {
        let binary = match decoded {
            Decoded::Module { program, source } => {
                let program = Rc::unwrap_or_clone(program);
                if self.addressing == Addressing::Hosted
                    && hosted::suits(&program.module)
                    && !self.will_register
                {
                    return Ok(self.host(program, &source));
                }
                return Ok(self.load(program, &source)?.map(Instance::InStore));
            }
            Decoded::Component(binary) => binary,
        };
        let input = Input::new(&binary, Entry::All, self.settings)?;
        if input.linked.as_ref().is_some_and(|linked| !linked.unknown_imports.is_empty()) {
            return skip("a component with imports");
        }
        let attempt =
            self.load(input.decode(World::Open, self.settings)?, &input.source(Lines::FromDwarf))?;
        if let (Ok(instance), Some(linked)) = (&attempt, input.linked) {
            self.components.insert(*instance, linked);
        }
        Ok(attempt.map(Instance::InStore))
    }

    fn host(&mut self, program: Program, source: &Source) -> Attempt<Instance> {
        self.hosted_memories += program.module.memories.len() as u64;
        let instance = Hosted::new(program, source, self.settings)?;
        instance.start()?;
        Ok(Instance::Hosted(Rc::new(instance)))
    }

    fn load(&mut self, program: Program, source: &Source) -> Outcome<Attempt<InstanceId>> {
        let mut imports = vec![];
        for import in &program.module.imports {
            let Some(found) = self.resolve(import)? else {
                return Ok(Err(Unlinkable::unknown(import).into()));
            };
            imports.push(found);
        }
        Ok(self.store.instantiate(program, source, &imports, self.addressing))
    }

    /// Instantiates a module that no later directive can use.
    fn instantiate_unnamed(&mut self, module: QuoteWat) -> Outcome<Attempt> {
        let attempt = self.instantiate(self.decode(module)?)?;
        if let Ok(Instance::InStore(instance)) = attempt {
            self.release(instance);
        }
        Ok(attempt.map(|_| vec![]))
    }

    fn resolve(&mut self, import: &Import) -> Outcome<Option<Extern>> {
        if let Some(trap) = provide(&mut self.store, import) {
            return Ok(Some(trap));
        }
        if import.module == spectest::NAME && !self.registered.contains_key(spectest::NAME) {
            let instance = spectest::instantiate(&mut self.store, self.settings)?;
            self.registered.insert(spectest::NAME, Ok(instance));
            self.has_spectest = true;
        }
        let Some(exporter) = self.registered.get(import.module.as_str()) else { return Ok(None) };
        Ok(self.store.export(exporter.clone()?, &import.name))
    }

    fn execute(&mut self, action: WastExecute<'a>) -> Outcome<Attempt> {
        // A global has no arguments, not even an empty list.
        let (instance, name, args) = match action {
            WastExecute::Wat(module) => return self.instantiate_unnamed(QuoteWat::Wat(module)),
            WastExecute::Get { module, global, .. } => (self.instances.find(module)?, global, None),
            WastExecute::Invoke(call) => {
                (self.instances.find(call.module)?, call.name, Some(values::arguments(&call.args)?))
            }
        };
        let results = match instance {
            Instance::InStore(id) => {
                let Some(export) = self.store.export(id, name) else { return no_export(name) };
                match args {
                    Some(args) => self.store.call(export, &args),
                    None => self.store.global(export).map(|value| vec![value]),
                }
            }
            Instance::Hosted(hosted) => {
                let Some(export) = hosted.export(name) else { return no_export(name) };
                match args {
                    Some(args) => hosted.call(export, &args),
                    None => hosted.global(export).map(|value| vec![value]),
                }
            }
        };
        Ok(results.map(|values| values.into_iter().map(Observed::Value).collect()))
    }
}
