//! Sorts a graph's nodes, so that each follows those that it reads, and drops those that no output needs.

use super::proto::GraphProto;
use sched_ir::Diagnostic;
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unseen,
    /// Its inputs are being sorted.
    Waiting,
    Sorted,
}

/// What is left to do in a depth-first walk. A graph may be too deep for recursion.
enum Task<'a> {
    Define(&'a str),
    Append(usize),
}

pub fn sort(graph: &mut GraphProto) -> Result<(), Diagnostic> {
    let order = needed_nodes(graph).map_err(|why| Diagnostic::error(None, why))?;
    let mut nodes = std::mem::take(&mut graph.node);
    graph.node = order.into_iter().map(|number| std::mem::take(&mut nodes[number])).collect();
    Ok(())
}

fn needed_nodes(graph: &GraphProto) -> Result<Vec<usize>, String> {
    let definitions = definitions(graph)?;
    let (mut progress, mut order) = (vec![Progress::Unseen; graph.node.len()], Vec::new());
    let mut tasks: Vec<_> = graph.output.iter().rev().map(|output| Task::Define(&output.name)).collect();
    while let Some(task) = tasks.pop() {
        match task {
            Task::Append(number) => {
                progress[number] = Progress::Sorted;
                order.push(number);
            }
            Task::Define(name) => match definitions.get(name) {
                None => return Err(format!("the model uses {name:?}, which nothing in it defines")),
                Some(&Some(number)) if progress[number] == Progress::Waiting => {
                    return Err(format!("the model computes {name:?} from itself"));
                }
                Some(&Some(number)) if progress[number] == Progress::Unseen => {
                    progress[number] = Progress::Waiting;
                    tasks.push(Task::Append(number));
                    let inputs = graph.node[number].input.iter().filter(|input| !input.is_empty());
                    tasks.extend(inputs.rev().map(|input| Task::Define(input)));
                }
                Some(_) => {}
            },
        }
    }
    Ok(order)
}

/// The number of the node that defines each name. Inputs and weights have none.
fn definitions(graph: &GraphProto) -> Result<HashMap<&str, Option<usize>>, String> {
    let given = graph.input.iter().map(|input| &input.name).chain(graph.initializer.iter().map(|weight| &weight.name));
    let mut definitions: HashMap<_, _> = given.map(|name| (name.as_str(), None)).collect();
    for (number, node) in graph.node.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            if definitions.insert(name, Some(number)).is_some() {
                return Err(format!("the model defines {name:?} twice"));
            }
        }
    }
    Ok(definitions)
}
