// Jest refuses to load a module from the moment that any concurrent test has ended until the next one starts. So what
// the provider loads on first use is loaded before the tests.
import "croner";
import "js-yaml";
import "protobufjs";
import "selfsigned";
import "ws";
import "../../provider/util/text";
import "../../provider/util/yaml";
