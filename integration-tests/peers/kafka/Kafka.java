import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/** Kafka's brokers, their clients and Debezium in one JVM. Each line of input is a request. */
public class Kafka {
  static final ObjectMapper JSON = new ObjectMapper();
  static final Map<String, KafkaRaftServer> BROKERS = new HashMap<>();
  static final Map<String, Producer<byte[], byte[]>> PRODUCERS = new HashMap<>();
  static final Map<String, Integer> AVRO_SCHEMAS = new HashMap<>();
  static final Map<String, DebeziumEngine<?>> ENGINES = new HashMap<>();
  static final Set<String> STREAMING = java.util.concurrent.ConcurrentHashMap.newKeySet();
  static final AvroData AVRO = new AvroData(100);
  static String address;
  static Admin admin;
  static volatile Throwable failure;

  public static void main(String[] arguments) throws Exception {
    address = arguments[0];
    admin = Admin.create(Map.of("bootstrap.servers", address));
    PrintStream answers = System.out;
    System.setOut(System.err);
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      try {
        answers.println(JSON.writeValueAsString(Map.of("ok", answer(JSON.readTree(line)))));
      } catch (Throwable error) {
        var trace = new StringWriter();
        error.printStackTrace(new PrintWriter(trace));
        answers.println(JSON.writeValueAsString(Map.of("error", trace.toString())));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  static Object answer(JsonNode request) throws Exception {
    String name = request.path("name").asText();
    var partition = new TopicPartition(name, request.path("partition").asInt());
    long offset = request.path("offset").asLong();
    switch (request.get("op").asText()) {
      case "format" -> kafka.tools.StorageTool.execute(JSON.convertValue(request.get("words"), String[].class), System.err);
      case "start" -> {
        var broker = new KafkaRaftServer(KafkaConfig.fromProps(settings(request), false), Time.SYSTEM);
        BROKERS.put(name, broker);
        broker.startup();
      }
      case "stop" -> BROKERS.remove(name).shutdown();
      case "create" -> {
        var leaders = new HashMap<Integer, List<Integer>>();
        request.get("leaders").forEach(leader -> leaders.put(leaders.size(), List.of(leader.asInt())));
        var configs = new HashMap<String, String>();
        settings(request).forEach((key, value) -> configs.put((String) key, (String) value));
        admin.createTopics(List.of(new NewTopic(name, leaders).configs(configs))).all().get();
      }
      case "delete" -> admin.deleteTopics(List.of(name)).all().get();
      case "grow" -> admin.createPartitions(Map.of(name, NewPartitions.increaseTo(request.get("count").asInt()))).all().get();
      case "topics" -> {
        return admin.listTopics().names().get();
      }
      case "expire" -> admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(offset))).all().get();
      case "commit" -> admin.alterConsumerGroupOffsets(request.get("group").asText(), Map.of(partition, new OffsetAndMetadata(offset))).all().get();
      case "reserve" -> {
        var topic = new ResourcePattern(ResourceType.TOPIC, name, PatternType.LITERAL);
        var entry = new AccessControlEntry("User:other", "*", AclOperation.ALL, AclPermissionType.ALLOW);
        admin.createAcls(List.of(new AclBinding(topic, entry))).all().get();
      }
      case "produce" -> produce(request);
      case "follow" -> follow(request);
      case "streams" -> {
        if (failure != null) throw new IllegalStateException(failure);
        return STREAMING.contains(name);
      }
      case "unfollow" -> ENGINES.remove(name).close();
      default -> throw new IllegalArgumentException(request.toString());
    }
    return true;
  }

  static Properties settings(JsonNode request) {
    var settings = new Properties();
    request.path("settings").fields().forEachRemaining(it -> settings.put(it.getKey(), it.getValue().asText()));
    return settings;
  }

  static Producer<byte[], byte[]> producer(Properties settings) {
    settings.put("bootstrap.servers", address);
    settings.put("retry.backoff.ms", "20");
    return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }

  /** A producer with a name has transactions, and stays open. */
  static void produce(JsonNode request) throws Exception {
    String name = request.path("name").asText(), steps = request.path("steps").asText();
    var settings = settings(request);
    var producer = name.isEmpty() ? producer(settings) : PRODUCERS.computeIfAbsent(name, id -> {
      settings.put("transactional.id", id);
      var created = producer(settings);
      created.initTransactions();
      return created;
    });
    if (steps.contains("begin")) producer.beginTransaction();
    var sent = new ArrayList<java.util.concurrent.Future<?>>();
    for (JsonNode record : request.get("records")) {
      Integer partition = record.hasNonNull("partition") ? record.get("partition").asInt() : null;
      Long time = record.hasNonNull("time") ? record.get("time").asLong() : null;
      sent.add(producer.send(new ProducerRecord<>(record.get("topic").asText(), partition, time, bytes(record.get("key")), bytes(record.get("value")))));
    }
    producer.flush();
    for (var future : sent) future.get();
    if (steps.contains("commit")) producer.commitTransaction();
    if (steps.contains("abort")) producer.abortTransaction();
    if (name.isEmpty()) producer.close();
  }

  /** Each character is a byte. */
  static byte[] bytes(JsonNode text) {
    return text.isNull() ? null : text.asText().getBytes(StandardCharsets.ISO_8859_1);
  }

  /** Sends each of Debezium's records in every form, whose name it puts before the topic's. */
  static void follow(JsonNode request) {
    var settings = new Properties();
    settings.put("compression.type", "lz4");
    var producer = producer(settings);
    var converters = new HashMap<String, JsonConverter>();
    for (String form : List.of("json", "bare")) {
      converters.put(form, new JsonConverter());
      var hasSchemas = form.equals("json");
      converters.get(form).configure(Map.of("schemas.enable", hasSchemas, "replace.null.with.default", false), false);
    }
    String name = request.get("name").asText();
    var engine = DebeziumEngine.create(Connect.class)
        .using(settings(request))
        .using((success, message, error) -> failure = error)
        .notifying(event -> {
          SourceRecord record = event.value();
          for (JsonNode node : request.get("forms")) {
            String form = node.asText(), topic = form + "-" + record.topic();
            var json = converters.get(form);
            byte[] key = json == null ? avro(record.keySchema(), record.key()) : json.fromConnectData(topic, record.keySchema(), record.key());
            byte[] value = json == null ? avro(record.valueSchema(), record.value()) : json.fromConnectData(topic, record.valueSchema(), record.value());
            producer.send(new ProducerRecord<>(topic, record.kafkaPartition(), key, value));
          }
          STREAMING.add(name);
        })
        .build();
    ENGINES.put(name, engine);
    new Thread(engine).start();
  }

  /** In Confluent's framing. The schema goes into the file that a registry would serve. */
  static byte[] avro(Schema schema, Object value) {
    if (value == null) return null;
    try {
      var written = AVRO.fromConnectSchema(schema);
      String text = written.toString();
      if (AVRO_SCHEMAS.putIfAbsent(text, AVRO_SCHEMAS.size() + 1) == null) {
        var file = Files.createDirectories(Path.of("schemas/ids")).resolve(AVRO_SCHEMAS.get(text).toString());
        Files.writeString(file, JSON.writeValueAsString(Map.of("schema", text)));
      }
      var bytes = new ByteArrayOutputStream();
      bytes.write(0);
      new DataOutputStream(bytes).writeInt(AVRO_SCHEMAS.get(text));
      var encoder = EncoderFactory.get().directBinaryEncoder(bytes, null);
      new GenericDatumWriter<>(written).write(AVRO.fromConnectData(schema, value), encoder);
      return bytes.toByteArray();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
