// Stands in for pulumi-resource-pulumi-nodejs: runs the dynamic host of the project's own Pulumi SDK.
import { createRequire } from "node:module";
import "./end-with-engine";

createRequire(`${process.cwd()}/`)("@pulumi/pulumi/cmd/dynamic-provider");
